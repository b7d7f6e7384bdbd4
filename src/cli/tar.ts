const BLOCK = 512

/** A file, or a folder if it has no content. */
export interface TarEntry {
  readonly path: string
  readonly content?: Uint8Array
}

function header({ path, content }: TarEntry): Buffer {
  if (Buffer.byteLength(path) > 100) throw new RangeError(`Cannot archive ${path}: its path is over 100 bytes.`)
  const block = Buffer.alloc(BLOCK)
  const octal = (offset: number, digits: number, value: number): number =>
    block.write(value.toString(8).padStart(digits, '0'), offset)
  block.write(path)
  octal(100, 7, content ? 0o644 : 0o755)
  octal(108, 7, 0) // owner
  octal(116, 7, 0) // group
  octal(124, 11, content?.length ?? 0)
  octal(136, 11, 0) // time
  block.write(content ? '0' : '5', 156)
  block.write('ustar\x0000', 257)
  // The checksum is taken with its own field blank.
  block.fill(' ', 148, 156)
  const sum = block.reduce((total, byte) => total + byte, 0)
  block.write(`${sum.toString(8).padStart(6, '0')}\0`, 148)
  return block
}

/** A ustar archive that depends on nothing but its entries: root owns them, and their time is zero. */
export function tar(entries: readonly TarEntry[]): Buffer {
  const blocks = entries.flatMap((entry) => {
    const { content = Buffer.alloc(0) } = entry
    return [header(entry), content, Buffer.alloc((BLOCK - (content.length % BLOCK)) % BLOCK)]
  })
  return Buffer.concat([...blocks, Buffer.alloc(2 * BLOCK)])
}
