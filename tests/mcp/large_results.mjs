// Calls a tool with the TypeScript SDK, follows the notices to the last page, and saves the results.
import { writeFileSync } from "node:fs";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [url, token, name, given] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
const requestInit = { headers: { Authorization: `Bearer ${token}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
await client.listTools();
const results = [await client.callTool({ name, arguments: JSON.parse(given) })];
for (let next; (next = results.at(-1).content.at(-2).text.match(/call (\w+) with (\{.*?\})/)); ) {
  results.push(await client.callTool({ name: next[1], arguments: JSON.parse(next[2]) }));
}
writeFileSync("results.json", JSON.stringify(results));
await client.close();
