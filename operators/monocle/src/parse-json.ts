import type { z } from 'zod'

/** Reads an annotation. People can edit one, so one that does not fit counts as absent. */
export function parseJson<T>(schema: z.ZodType<T>, text: string | undefined): T | undefined {
  try {
    return schema.safeParse(JSON.parse(text ?? 'null')).data
  } catch {
    return undefined
  }
}
