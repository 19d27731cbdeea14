// Calls server-everything's slow and asking tools with the TypeScript SDK, and prints what it saw.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";

const [url, token] = process.argv.slice(2);
const capabilities = { elicitation: { form: {}, url: {} }, sampling: {}, roots: {} };
const client = new Client({ name: "test", version: "1" }, { capabilities });
client.setRequestHandler(types.ElicitRequestSchema, () => ({ action: "accept", content: { name: "Ada" } }));
client.setRequestHandler(types.ListRootsRequestSchema, () => ({ roots: [{ uri: "file:///books" }] }));
client.setRequestHandler(types.CreateMessageRequestSchema, () => ({
  role: "assistant",
  model: "test",
  content: { type: "text", text: "Paris" },
}));
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));

async function call(name, args, options) {
  const calling = client.callTool({ name, arguments: args }, undefined, options);
  return calling.then(({ content }) => content).catch(({ code }) => code);
}

const progress = [];
const slow = "trigger-long-running-operation";
const page = { url: "https://example.com/", elicitationId: "e", errorPath: true };
const seen = {
  progress,
  slow: await call(slow, { duration: 0.3, steps: 3 }, { onprogress: (each) => progress.push(each) }),
  elicitation: await call("trigger-elicitation-request", {}),
  sampling: await call("trigger-sampling-request", { prompt: "The capital of France?" }),
  roots: await call("get-roots-list", {}),
  page: await call("trigger-url-elicitation", page),
  quiet: await call(slow, { duration: 2, steps: 1 }, { timeout: 1500, resetTimeoutOnProgress: true, onprogress() {} }),
};
console.log(JSON.stringify(seen));
await client.close();
