// An agent of the Vercel AI SDK fixes a typo and runs the script, and then its work is undone. Its model is scripted.

import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { generateText, isStepCount } from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { Toolbox } from "toolcrib";
import { aiTools } from "toolcrib/ai";

const calls: [string, object][] = [
  ["edit_file", { path: "greet.sh", old_string: "Helo", new_string: "Hello" }],
  ["shell", { command: "sh greet.sh" }],
];
const model = new MockLanguageModelV4({
  doGenerate: ({ prompt }) => {
    const [toolName, given] = calls.shift() ?? [];
    return Promise.resolve({
      content: toolName
        ? [{ type: "tool-call", toolCallId: toolName, toolName, input: JSON.stringify(given) }]
        : [{ type: "text", text: `The last result: ${JSON.stringify(prompt.at(-1)?.content)}` }],
      finishReason: { unified: toolName ? "tool-calls" : "stop", raw: undefined },
      usage: {
        inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
        outputTokens: { total: 0, text: 0, reasoning: 0 },
      },
      warnings: [],
    });
  },
});

const root = mkdtempSync(join(tmpdir(), "toolcrib-"));
writeFileSync(join(root, "greet.sh"), "echo Helo\n");
const toolbox = new Toolbox(root, { profile: "coding" });
try {
  const tools = await aiTools(toolbox);
  const { text } = await generateText({ model, tools, stopWhen: isStepCount(10), prompt: "Fix the greeting." });
  console.log(text);
  await toolbox.undo();
  console.log(`After undo: ${readFileSync(join(root, "greet.sh"), "utf8")}`);
} finally {
  await toolbox.close();
  rmSync(root, { recursive: true });
}
