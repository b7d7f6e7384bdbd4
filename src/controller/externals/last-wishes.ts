/** Hears, in the dry run of a deleted parent's last spec, which of its things are to be kept. */
import { TerminalError } from '../../resource/errors.ts'
import { isJsonObject } from '../../resource/json.ts'
import type { Kind } from '../../resource/kind.ts'
import type { AnyContext } from '../api/context.ts'
import { type External, type ExternalApplyOptions, isExternal } from '../api/external.ts'
import type { Listener } from '../runtime/last-wishes.ts'
import { type ExternalClient, keepOf } from './external-client.ts'
import { idOf } from './inventory.ts'

/** @param isAtStake - False if the run is only for the sake of children, and must change nothing for the things. */
export function listeningFor(externals: ExternalClient, isAtStake: boolean): Listener {
  const { inventory, calls } = externals
  const reached = new Set<string>()
  return {
    extend(context, interrupt) {
      const thing = async (
        type: External,
        name: string,
        spec: object,
        options: ExternalApplyOptions,
      ): Promise<object> => {
        const [external, known] = [externals.checked(type, name), inventory.get({ type: type.name, name })]
        if (!known) return { name, spec }
        reached.add(idOf(known))
        if (isAtStake) inventory.set({ ...known, keep: keepOf(options) ?? known.keep })
        if (isJsonObject(spec)) calls.conceal(external, spec)
        const found = await calls.observe(external, name, spec).catch((error: unknown) => {
          // A system that is down must not hold up a deletion that needs nothing from it.
          if (!(error instanceof TerminalError) && inventory.entries.some(({ keep }) => !keep)) interrupt(error)
          return undefined
        })
        return { name, spec, status: found?.status }
      }
      const extended: Partial<Record<keyof AnyContext, unknown>> = {
        ...context,
        apply: (type: Kind | External, name: string, body: object, options: ExternalApplyOptions = {}) =>
          isExternal(type) ? thing(type, name, body, options) : context.apply(type, name, body, options),
        async remove(type: Kind | External, name: string) {
          if (isExternal(type)) reached.add(idOf({ type: type.name, name }))
          else await context.remove(type, name)
        },
        children: (type: Kind | External) => (isExternal(type) ? externals.list(type) : context.children(type)),
      }
      return extended as AnyContext
    },
    conclude({ isComplete, hasPruned, doubt }) {
      for (const entry of isAtStake ? inventory.entries : []) {
        const isSettled = reached.has(idOf(entry)) || (isComplete && (hasPruned || !externals.isRetainable(entry)))
        if (!entry.keep && !isSettled) externals.spare(entry, doubt)
      }
    },
  }
}
