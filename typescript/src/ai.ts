// Tools for the Vercel AI SDK.

import { type JSONSchema7, jsonSchema, tool, type ToolSet } from "ai";

import type { Toolbox } from "./toolbox.js";

interface Listed {
  name: string;
  description: string;
  inputSchema: JSONSchema7;
}

/** The tools that a toolbox offers now. A model gets each result's text and media, or the error's message. */
export async function aiTools(toolbox: Toolbox): Promise<ToolSet> {
  const adapt = ({ name, description, inputSchema }: Listed) =>
    tool({
      description,
      inputSchema: jsonSchema<object>(inputSchema),
      execute: async (given, { abortSignal }) => {
        const { text, data, change, media } = await toolbox.call(name, given, { signal: abortSignal });
        // Applications store and stream this as JSON, which bytes would not survive.
        const files = media.map((each) => ({ ...each, data: Buffer.from(each.data).toString("base64") }));
        return { text, data, change, media: files };
      },
      toModelOutput: ({ output: { text, media } }) => {
        if (media.length === 0) return { type: "text", value: text };
        const files = media.map(({ mimeType, data }) => ({
          type: "file" as const,
          mediaType: mimeType,
          data: { type: "data" as const, data },
        }));
        const caption = { type: "text" as const, text };
        return { type: "content", value: [caption, ...files] };
      },
    });
  const listed = await toolbox.definitions<Listed>("mcp");
  return Object.fromEntries(listed.map((each) => [each.name, adapt(each)]));
}
