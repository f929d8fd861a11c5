// One PouchDB step a process: node pouch.js STEP ARGUMENTS. It prints one JSON object.
const fs = require("fs");
const http = require("http");
const PouchDB = require("pouchdb-node");

const BATCH = { batch_size: 2000 };
const sockets = [];
const agent = new http.Agent({ keepAlive: true });
const connect = agent.createConnection.bind(agent);
agent.createConnection = (...options) => {
  sockets.push(connect(...options));
  return sockets.at(-1);
};

const remote = (url) => new PouchDB(url, { fetch: (to, options) => PouchDB.fetch(to, { ...options, agent }) });
const documents = () => JSON.parse(fs.readFileSync(0, "utf8")).map(({ id, ...rest }) => ({ _id: id, ...rest }));

const steps = {
  async add(db) {
    const all = documents();
    while (all.length) await db.bulkDocs(all.splice(0, 5000));
  },
  async push(db, url) {
    await db.replicate.to(remote(url), BATCH);
  },
  async clone(db, url) {
    await db.replicate.from(remote(url), BATCH);
    await db.allDocs({ limit: 1, include_docs: true });
  },
  async sync(db, url) {
    await db.sync(remote(url), BATCH);
  },
  async count(db) {
    return { count: (await db.info()).doc_count };
  },
  async latency(a, url, other, pause) {
    const b = new PouchDB(other);
    for (const db of [a, b]) db.sync(remote(url), { live: true, retry: true });
    let arrived;
    b.changes({ live: true, since: "now" }).on("change", () => arrived());
    const delays = [];
    for (const document of documents()) {
      const arrival = new Promise((resolve) => (arrived = resolve));
      const start = performance.now();
      await a.put(document);
      await arrival;
      await b.get(document._id);
      delays.push(performance.now() - start);
      await new Promise((resolve) => setTimeout(resolve, pause * 1000));
    }
    return { delays };
  },
};

const [step, folder, ...rest] = process.argv.slice(2);
steps[step](new PouchDB(folder), ...rest).then((result) => {
  const wire = sockets.reduce((sum, socket) => sum + socket.bytesRead + socket.bytesWritten, 0);
  process.stdout.write(JSON.stringify({ ...result, wire_mb: wire / 1e6 }), () => process.exit(0));
});
