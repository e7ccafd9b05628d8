import { type Cipher, createCipheriv, createHash } from "node:crypto";

/** A stream that depends only on a seed and a name, on every platform. AES in counter mode gives gigabytes a second. */
export class RandomBytes {
  private readonly cipher: Cipher;

  constructor(seed: number, name: string) {
    const key = createHash("sha256").update(`${seed} ${name}`).digest();
    this.cipher = createCipheriv("aes-128-ctr", key.subarray(0, 16), key.subarray(16));
  }

  /** On a buffer of their own, so that they can be viewed as wider numbers. */
  bytes(count: number): Uint8Array<ArrayBuffer> {
    return new Uint8Array(this.cipher.update(Buffer.alloc(count)));
  }

  words(count: number): Uint32Array<ArrayBuffer> {
    return new Uint32Array(this.bytes(4 * count).buffer);
  }
}
