// Storage for the peer. Its own memory adapter keeps only 1,000 entries, and it ships none for PostgreSQL.

export function memoryStore() {
  const tables = new Map();
  const adapter = (model) => {
    if (!tables.has(model)) tables.set(model, new Map());
    const rows = tables.get(model);
    return {
      upsert: async (id, payload) => void rows.set(id, payload),
      find: async (id) => rows.get(id),
      consume: async (id) => void (rows.get(id).consumed = Math.floor(Date.now() / 1000)),
      destroy: async (id) => void rows.delete(id),
      async revokeByGrantId(grantId) {
        for (const [id, payload] of rows) if (payload.grantId === grantId) rows.delete(id);
      },
    };
  };
  return { adapter, whileSeeding: (work) => work() };
}

// A table for each model, prepared statements, and the indexes that revocation and clean-up would need.
export async function postgresStore(pg, connectionString) {
  const open = (options) => new pg.Pool({ connectionString, max: 16, options });
  const durable = open();
  let pool = durable;
  for (const model of ["Grant", "AccessToken", "RefreshToken", "ClientCredentials", "Client"]) {
    await pool.query(`
      CREATE TABLE "${model}" (id text PRIMARY KEY, payload text NOT NULL, grant_id text,
                               expires_at bigint, consumed integer);
      CREATE INDEX ON "${model}" (grant_id) WHERE grant_id IS NOT NULL;
      CREATE INDEX ON "${model}" (expires_at)`);
  }
  const adapter = (model) => {
    const prepared = (name, text) => (...values) => pool.query({ name: `${model} ${name}`, text, values });
    const now = () => Math.floor(Date.now() / 1000);
    const upsert = prepared("upsert", `INSERT INTO "${model}" VALUES ($1, $2, $3, $4)
      ON CONFLICT (id) DO UPDATE SET payload = $2, grant_id = $3, expires_at = $4`);
    const find = prepared("find", `SELECT payload, consumed FROM "${model}" WHERE id = $1`);
    const consume = prepared("consume", `UPDATE "${model}" SET consumed = $2 WHERE id = $1`);
    return {
      upsert: (id, payload, seconds) => upsert(id, JSON.stringify(payload), payload.grantId, now() + seconds),
      async find(id) {
        const [row] = (await find(id)).rows;
        if (!row) return undefined;
        const payload = JSON.parse(row.payload);
        if (row.consumed) payload.consumed = row.consumed;
        return payload;
      },
      consume: (id) => consume(id, now()),
      destroy: prepared("destroy", `DELETE FROM "${model}" WHERE id = $1`),
      revokeByGrantId: prepared("revoke", `DELETE FROM "${model}" WHERE grant_id = $1`),
    };
  };
  async function whileSeeding(work) {
    pool = open("-c synchronous_commit=off");
    await work();
    await pool.query("VACUUM ANALYZE");
    await pool.end();
    pool = durable;
  }
  return { adapter, whileSeeding };
}
