// The official TypeScript SDK's client. Its arguments, input and output are those of python_client.py.
const { randomUUID } = require("node:crypto");
const { once } = require("node:events");
const { createServer } = require("node:http");
const { createInterface } = require("node:readline");
const { Client, StreamableHTTPClientTransport, UnauthorizedError } = require("@modelcontextprotocol/client");

const [url, clientMetadataUrl] = process.argv.slice(2);
const say = (event) => console.log(JSON.stringify(event));

async function main() {
  const listener = createServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url, "http://127.0.0.1");
    response.end("You can close this tab.");
    if (pathname === "/callback") listener.emit("callback", searchParams);
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const redirectUrl = `http://127.0.0.1:${listener.address().port}/callback`;

  // The SDK leaves storage and the browser to the application.
  const kept = {};
  const authProvider = {
    redirectUrl,
    clientMetadataUrl,
    clientMetadata: {
      client_name: "TypeScript SDK",
      redirect_uris: [redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
    },
    state: randomUUID,
    clientInformation: () => kept.client,
    saveClientInformation: (client) => void (kept.client = client),
    tokens: () => kept.tokens,
    saveTokens: (tokens) => void (kept.tokens = tokens),
    codeVerifier: () => kept.verifier,
    saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
    invalidateCredentials: (what) => (what === "all" ? Object.keys(kept) : [what]).forEach((it) => delete kept[it]),
    redirectToAuthorization: (address) => {
      kept.callback = once(listener, "callback");
      say({ open: address.href });
    },
  };

  let client, transport;
  async function withLogin(step) {
    try {
      return await step();
    } catch (error) {
      if (!(error instanceof UnauthorizedError)) throw error;
      await transport.finishAuth((await kept.callback)[0]);
      return step();
    }
  }

  await withLogin(() => {
    client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: "auto" } });
    transport = new StreamableHTTPClientTransport(new URL(url), { authProvider });
    return client.connect(transport);
  });
  for await (const line of createInterface({ input: process.stdin })) {
    try {
      const result = await withLogin(() => client.callTool(JSON.parse(line)));
      say({ [result.isError ? "error" : "text"]: result.content[0].text });
    } catch (error) {
      say({ error: `${error} ${error.code}` });
    }
  }
}

main().then(() => process.exit());
