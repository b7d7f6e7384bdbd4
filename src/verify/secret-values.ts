import { fieldOf, isJsonObject } from '../resource/json.ts'
import { foldStringData, isSecret, redact } from '../resource/secrets.ts'
import { neutral } from './snapshot.ts'

/** Every value that a Secret has held in any run, to be kept out of whatever is printed. */
export class SecretValues {
  readonly #values: Set<string> = new Set()

  /** @param namespace - The run's, since a snapshot respells a value that holds it. */
  add(object: unknown, namespace?: string): void {
    if (!isJsonObject(object) || !isSecret(object)) return
    for (const encoded of Object.values(fieldOf(foldStringData(object), 'data') ?? {})) {
      const value = Buffer.from(String(encoded), 'base64').toString()
      this.#values.add(String(encoded))
      // What is left of a value that is only a UUID or a time says nothing.
      const respelled = namespace && neutral(value, namespace)
      if (respelled && !/^<\w+>$/.test(respelled)) this.#values.add(Buffer.from(respelled).toString('base64'))
    }
  }

  redact(text: string): string {
    return redact(text, [{ data: Object.fromEntries([...this.#values].entries()) }])
  }
}
