// Starts the agent's gateway, and drives it with the official OpenAI client.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { on, once } from "node:events";
import { createInterface } from "node:readline";
import OpenAI from "openai";

const apiKey = "webhook-token";
const gateway = spawn(process.env.AGENT_BINARY, ["gateway"], {
  cwd: process.env.AGENT_WORKSPACE,
  env: { ...process.env, ACME_WEBHOOK_TOKEN: apiKey, ACME_WEBHOOK_ADDR: "127.0.0.1:0", ACME_WEBHOOK_OPERATOR: "true", ACME_VERBOSE: "1" },
  stdio: ["ignore", "inherit", "pipe"],
});
const gatewayClosed = once(gateway, "close");

async function readBaseURL() {
  for await (const [line] of on(createInterface({ input: gateway.stderr }), "line", { close: ["close"] })) {
    console.error(line);
    const match = line.match(/listening.*(127\.0\.0\.1:\d+)/);
    if (match) return `http://${match[1]}/v1`;
  }
  throw new Error("the gateway exited before it listened");
}

try {
  const client = new OpenAI({ apiKey, baseURL: await readBaseURL() });
  assert.deepEqual((await client.models.list()).data.map((model) => model.id), ["acme"]);

  const history = [
    { role: "system", content: "Be brief." },
    { role: "user", content: "My name is Ann." },
    { role: "assistant", content: "Hello, Ann." },
  ];
  const request = { model: "acme", messages: [{ role: "user", content: "Read my notes." }] };
  const completion = await client.chat.completions.create({ ...request, messages: [...history, ...request.messages] });
  assert.equal(completion.choices[0].message.content, "Buy milk.");
  assert.equal(completion.usage.total_tokens, 2 * (100 + 7));

  const stream = client.chat.completions.stream({ ...request, stream_options: { include_usage: true } });
  let chunkCount = 0;
  stream.on("content", () => chunkCount++);
  const streamed = await stream.finalChatCompletion();
  assert.equal(streamed.choices[0].message.content, "You need to buy milk.");
  assert.equal(streamed.choices[0].finish_reason, "stop");
  assert.deepEqual(streamed.usage, completion.usage);
  assert.ok(chunkCount > 1, "the answer arrived in one chunk");

  await client.chat.completions.create(request); // The model calls a denied tool, and one that needs approval.

  // A leading comma is only text, so the message reaches the model, which fails.
  const messages = [{ role: "user", content: ",fs.edit path=notes.txt old=milk new=tea" }];
  await assert.rejects(client.chat.completions.create({ ...request, messages }), { status: 502, type: "server_error" });
  await assert.rejects(client.chat.completions.create({ ...request, model: "other" }), { status: 404, code: "model_not_found" });
  await assert.rejects(client.withOptions({ apiKey: "wrong" }).models.list(), OpenAI.AuthenticationError);
} finally {
  gateway.kill();
  await gatewayClosed;
}
