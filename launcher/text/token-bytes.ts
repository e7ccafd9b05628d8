import {
  ByteFallbackDecoder,
  ByteLevelDecoder,
  type Decoder,
  SequenceDecoder,
  type Tokenizer,
} from "@huggingface/tokenizers";

function stagesOf(decoder: Decoder | null): (Decoder | null)[] {
  return decoder instanceof SequenceDecoder ? decoder.decoders.flatMap(stagesOf) : [decoder];
}

/** What each token adds to a text that has already begun. */
export function tokenBytesOf(tokenizer: Tokenizer): (id: number) => Uint8Array {
  const { decoder } = tokenizer;
  const added = tokenizer.get_added_tokens_decoder();
  const stages = stagesOf(decoder);
  const byteLevel = stages.find((stage) => stage instanceof ByteLevelDecoder);
  const fallsBack = stages.some((stage) => stage instanceof ByteFallbackDecoder);
  const utf8 = new TextEncoder();
  return (id) => {
    const token = tokenizer.id_to_token(id) ?? "";
    if (token === "" || added.has(id)) return utf8.encode(token);
    if (byteLevel) return Uint8Array.from(token, (letter) => Number(byteLevel.byte_decoder[letter]));
    if (fallsBack && /^<0x[0-9A-F]{2}>$/.test(token)) return Uint8Array.of(Number(token.slice(1, -1)));
    // Decoders drop the space at the start of a text, so a letter goes first.
    return utf8.encode(decoder ? decoder.decode(["a", token]).slice(1) : ` ${token}`);
  };
}
