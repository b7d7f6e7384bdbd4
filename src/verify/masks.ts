/**
 * Learns from clean runs what differs by itself, and compares two states without it.
 *
 * A value that varies is masked, and must still be there. A name that varies is replaced by its rank among those of
 * its kind. Whatever is learned at one step holds at all of them.
 */
import { type Difference, fieldDifferences } from './case.ts'
import type { Fields, LabelledObject, ObjectSnapshot, Snapshot } from './snapshot.ts'
import { covers } from './target.ts'
import type { Verification } from './verification.ts'

/** Objects by label, with generated names replaced. */
type ObjectsByLabel = ReadonlyMap<string, ObjectSnapshot>

const idOf = ({ object, path = '' }: Difference): string => `${object} ${path}`
const stemOf = ({ name }: LabelledObject): string => name.replace(/[^-.]*$/, '')

export class Masks {
  readonly #ignored: NonNullable<Verification['ignore']>
  readonly #runs: readonly (readonly Snapshot[])[]
  readonly #steady: Set<string>
  readonly #kindsWithGeneratedNames: Set<string> = new Set()
  readonly #values: Set<string> = new Set()
  readonly #presence: Set<string> = new Set()

  /** @param runs - Of each clean run, its state after each part. */
  constructor(runs: readonly (readonly Snapshot[])[], ignored: Verification['ignore'] = []) {
    this.#runs = runs
    this.#ignored = ignored
    const named = runs.map((run) => run.flatMap(({ things, tallies }): LabelledObject[] => [...things, ...tallies]))
    const labels = named.map((all) => new Set(all.map(({ label }) => label)))
    this.#steady = new Set([...(labels[0] ?? [])].filter((label) => labels.every((each) => each.has(label))))
    for (const { kind, label } of named.flat())
      if (!this.#steady.has(label)) this.#kindsWithGeneratedNames.add(kind.kind)
    const [first = [], ...others] = runs
    for (const other of others)
      for (const [part, snapshot] of other.entries()) {
        const reference = first[part] ?? snapshot
        for (const each of [...this.#states(reference, snapshot), ...this.#tallies(reference, snapshot)]) {
          this.#values.add(idOf(each))
          if (each.expected === undefined || each.actual === undefined) this.#presence.add(idOf(each))
        }
      }
  }

  /** What differs between clean runs. */
  get learned(): string[] {
    return [...this.#values].map((id) => id.trim()).sort()
  }

  /** The same for all objects of a kind whose names vary. */
  group({ kind, label }: LabelledObject): string {
    return this.#isGenerated({ kind, label }) ? `${kind.kind} (generated name)` : label
  }

  isIgnored({ kind, name }: LabelledObject, path?: string): boolean {
    const isAtOrBelow = (top: string): boolean => !!path?.startsWith(top) && /^$|^[.[]/.test(path.slice(top.length))
    return this.#ignored.some((each) => covers(each, kind, name) && (!each.path || isAtOrBelow(each.path)))
  }

  states(expected: Snapshot, actual: Snapshot): Difference[] {
    return this.#states(expected, actual).filter((each) => !this.#isMasked(each))
  }

  /** @param fewer - Whether fewer creates and deletes are fine. */
  tallies(expected: Snapshot, actual: Snapshot, fewer: boolean = false): Difference[] {
    return this.#tallies(expected, actual).filter(
      (each) => !this.#isMasked(each) && !(fewer && Number(each.actual) < Number(each.expected)),
    )
  }

  /** Masked values of children that a part changes in every clean run, as it does a Secret's digest, and here did not. */
  missedChanges(part: number, before: Snapshot, after: Snapshot): Difference[] {
    const changes = (from?: Snapshot, to?: Snapshot): Difference[] => (from && to ? this.#states(from, to) : [])
    const [first = [], ...others] = this.#runs.map((run) => changes(run[part - 1], run[part]))
    const [made, state] = [new Set(changes(before, after).map(idOf)), this.#state(after)]
    return first
      .filter((each) => each.path && each.expected && each.actual && state.get(each.object)?.isParent === false)
      .filter((each) => this.#values.has(idOf(each)) && !this.#presence.has(idOf(each)) && !made.has(idOf(each)))
      .filter((each) => !each.object.includes('(generated name'))
      .filter((each) => others.every((run) => run.some((other) => idOf(other) === idOf(each))))
      .map(({ object, path }) => ({ object, path, expected: '(a new value)', actual: '(the same as before)' }))
  }

  #isMasked(difference: Difference): boolean {
    const isAboutPresence = difference.expected === undefined || difference.actual === undefined
    return (isAboutPresence ? this.#presence : this.#values).has(idOf(difference))
  }

  #isGenerated({ kind, label }: Pick<LabelledObject, 'kind' | 'label'>): boolean {
    return this.#kindsWithGeneratedNames.has(kind.kind) && !this.#steady.has(label)
  }

  #state({ things }: Snapshot): ObjectsByLabel {
    const generated = things.filter((thing) => thing.hasGeneratedName || this.#isGenerated(thing))
    const longestFirst = generated.map(({ name }) => name).sort((a, b) => b.length - a.length)
    const normalize = (text: string): string =>
      longestFirst.reduce((rest, name) => rest.replaceAll(name, '<name>'), text)
    const normalized = (fields: Fields): Fields =>
      new Map([...fields].map(([path, value]) => [normalize(path), normalize(value)]))
    const rank = (thing: ObjectSnapshot): string => `${stemOf(thing)} ${JSON.stringify([...normalized(thing.fields)])}`
    generated.sort((a, b) => rank(a).localeCompare(rank(b)))
    const labelOf = (thing: ObjectSnapshot): string => {
      const position = generated.filter(({ kind }) => kind.kind === thing.kind.kind).indexOf(thing)
      return position < 0 ? thing.label : `${thing.kind.kind} (generated name ${position + 1})`
    }
    return new Map(things.map((thing) => [labelOf(thing), { ...thing, fields: normalized(thing.fields) }]))
  }

  #states(expected: Snapshot, actual: Snapshot): Difference[] {
    const [wanted, found] = [this.#state(expected), this.#state(actual)]
    return [...new Map([...wanted, ...found])]
      .sort(([a], [b]) => a.localeCompare(b))
      .flatMap(([object, thing]): Difference[] => {
        const [a, b] = [wanted.get(object), found.get(object)]
        const all: Difference[] =
          a && b
            ? fieldDifferences(object, a.fields, b.fields)
            : [{ object, expected: a && 'exists', actual: b && 'exists' }]
        return all.filter(({ path }) => !this.isIgnored(thing, path))
      })
  }

  #tallies(expected: Snapshot, actual: Snapshot): Difference[] {
    const groups = [...expected.tallies, ...actual.tallies].filter((each) => !this.isIgnored(each))
    return [...new Set(groups.map((each) => this.group(each)))].flatMap((object) =>
      (['creates', 'deletes'] as const).flatMap((verb) => {
        const count = ({ tallies }: Snapshot): string =>
          String(tallies.reduce((sum, each) => sum + (this.group(each) === object ? each[verb] : 0), 0))
        const difference = { object, path: `(${verb})`, expected: count(expected), actual: count(actual) }
        return difference.expected === difference.actual ? [] : difference
      }),
    )
  }
}
