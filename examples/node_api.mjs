// A key-value API on Node with no dependency: it uses only what docs/endpoints.md describes.
// It neither asks for approvals nor reports usage, so a scope that needs asking is simply refused.
//
//   export GUARD_ISSUER=https://auth.example.com GUARD_RESOURCE=https://api.example.com
//   export GUARD_CLIENT_ID=api GUARD_CLIENT_SECRET=...
//   PORT=8080 node examples/node_api.mjs
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

for (const name of ["GUARD_ISSUER", "GUARD_RESOURCE", "GUARD_CLIENT_ID", "GUARD_CLIENT_SECRET"]) {
  if (!process.env[name]) throw new Error(`Set ${name}.`);
}
const { GUARD_ISSUER: issuer, GUARD_RESOURCE: resource, GUARD_CLIENT_ID, GUARD_CLIENT_SECRET } = process.env;
const credentials = btoa([GUARD_CLIENT_ID, GUARD_CLIENT_SECRET].map(encodeURIComponent).join(":"));
const metadataPath = `/.well-known/oauth-protected-resource${new URL(resource).pathname.replace(/\/$/, "")}`;
const scopes = { GET: "kv:read", PUT: "kv:write" };
const store = new Map();

async function introspect(fields) {
  const reply = await fetch(`${issuer}/oauth2/introspect`, {
    method: "POST",
    headers: { authorization: `Basic ${credentials}` },
    body: new URLSearchParams({ resource, ...fields }),
    redirect: "error",
    signal: AbortSignal.timeout(2000),
  });
  if (reply.status !== 200) throw new Error(`introspection answered ${reply.status}`);
  return reply.json();
}

function challenge(status, error, scope) {
  const parameters = Object.entries({ error, scope, resource_metadata: new URL(metadataPath, resource) });
  const listed = parameters.filter(([, value]) => value).map(([name, value]) => `${name}="${value}"`);
  return [status, { error: error ?? "unauthorized" }, { "www-authenticate": `Bearer ${listed.join(", ")}` }];
}

async function answer(request) {
  const path = request.url.split("?")[0];
  if (path === "/health") return [200, { ok: true }];
  if (path === metadataPath) {
    return [200, { resource, authorization_servers: [issuer], scopes_supported: Object.values(scopes) }];
  }
  const [, account, key] = path.match(/^\/accounts\/([\w.-]+)\/kv\/([\w.-]{1,500})$/) ?? [];
  const scope = scopes[request.method];
  if (!key || !scope) return [404, { error: "not_found" }];

  const [, token] = request.headers.authorization?.match(/^Bearer +(\S+)$/i) ?? [];
  if (!token) return challenge(401);
  const caller = await introspect({ token, object: `kv/${key}`, client_ip: request.socket.remoteAddress });
  if (caller.active !== true) return challenge(401, "invalid_token");
  if (caller.account !== account) return [404, { error: "not_found" }];
  if (!caller.scope.split(" ").includes(scope)) return challenge(403, "insufficient_scope", scope);

  if (request.method === "GET") return [200, { value: store.get(path) ?? null }];
  store.set(path, await text(request));
  return [200, { written_by: caller.username }];
}

createServer(async (request, response) => {
  const [status, body, headers] = await answer(request).catch((error) => {
    console.error(error.message);
    return [503, { error: "temporarily_unavailable" }, { "retry-after": "1" }];
  });
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}).listen(process.env.PORT ?? 8080, "127.0.0.1");
