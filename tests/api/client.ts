// Six basic calls through a client that openapi-typescript generates. test_generated_client.py compiles and runs them.
import createClient from "openapi-fetch";
import type { components, paths } from "./schema.js";

type Schemas = components["schemas"];

export async function releaseAndCall(
  baseUrl: string,
  executorUrl: string,
  tokens: Record<"author" | "reviewer" | "agent", string>,
) {
  const client = (token: string) => createClient<paths>({ baseUrl, headers: { Authorization: `Bearer ${token}` } });
  const [author, reviewer, agent] = [client(tokens.author), client(tokens.reviewer), client(tokens.agent)];

  // The first manifest of docs/manifest.md.
  const registered = await author.POST("/v1/skills", {
    body: {
      id: "find_book",
      version: "1.0.0",
      description: "Use when a reader asks whether the library holds a book.",
      permission_level: "read",
      parameters: {
        title: { type: "string", description: "The title as the reader gave it." },
        limit: { type: "integer", minimum: 1, default: 5, description: "How many copies to list." },
      },
      output: [{ name: "copies", type: "array" }],
      examples: [{ input: "Do you have Emma?", output: { title: "Emma" } }],
      summary: "{length(result.copies)} copies of {arguments.title}",
      executor: { url: executorUrl },
    },
  });
  if (registered.error) throw new Error(registered.error.detail);
  const { id, version, source_hash, manifest } = registered.data;
  const method: string | undefined = manifest.executor?.type === "http" ? manifest.executor.method : undefined;

  const params = { path: { id, version } };
  const reviewed = await reviewer.POST("/v1/skills/{id}/versions/{version}/review", {
    params,
    body: { decision: "approve", source_hash },
  });
  const approvers: string[] | undefined = reviewed.data?.approved_by;

  const published = await author.POST("/v1/skills/{id}/versions/{version}/publish", { params, body: {} });
  const level: "read" | "write" | "admin" | undefined = published.data?.manifest.permission_level;

  const list = await agent.GET("/v1/me/skills");
  const listed: string | undefined = list.data?.skills?.[0].id;

  const search = await agent.POST("/v1/search", { body: { query: "Do you have Emma?" } });
  const found: string | undefined = search.data?.results[0].id;

  const call = await agent.POST("/v1/invoke", { body: { skill: id, arguments: { title: "Emma" } } });
  const code: Schemas["ErrorCode"] | undefined = (call.data ?? call.error).code;

  return { method, approvers, level, listed, found, code, summary: call.data?.summary };
}

// The types must also reject mistakes.
// @ts-expect-error
const unknownCode: Schemas["Problem"]["code"] = "no_such_code";
// @ts-expect-error
const misspeltField: Schemas["ManifestInput"] = { id: "a", version: "1.0.0", description: "A.", paramters: {} };
// @ts-expect-error
const noVersion: Schemas["ManifestInput"] = { id: "a", description: "A." };
