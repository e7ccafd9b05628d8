/** The lines of a UTF-8 stream, without its byte-order mark. Only LF and CRLF end one. */
export async function* linesOf(stream: AsyncIterable<Uint8Array>): AsyncGenerator<string, void> {
  const decoder = new TextDecoder();
  let open = "";
  for await (const bytes of stream) {
    const lines = decoder.decode(bytes, { stream: true }).split("\n");
    lines[0] = open + lines[0];
    open = lines.pop() as string;
    for (const line of lines) yield line.replace(/\r$/, "");
  }
  open += decoder.decode();
  if (open) yield open;
}
