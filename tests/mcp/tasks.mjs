// Calls a tool as a task with the TypeScript SDK, answers its question, and prints the statuses and the result.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { CallToolResultSchema, ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [url, token, name] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
client.setRequestHandler(ElicitRequestSchema, () => ({ action: "accept", content: { interpretation: "snake" } }));
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));

await client.listTools();
const call = { name, arguments: { topic: "python", ambiguous: true } };
const statuses = new Set();
for await (const message of client.experimental.tasks.callToolStream(call, CallToolResultSchema)) {
  if (message.type === "error") throw message.error;
  if (message.task) statuses.add(message.task.status);
  else console.log(JSON.stringify({ statuses: [...statuses], content: message.result.content }));
}
await client.close();
