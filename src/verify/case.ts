/** One thing that is not as it should be: a field, or, with no `path`, an object as a whole. */
export interface Difference {
  /** Such as `Deployment blog`. */
  readonly object: string
  readonly path?: string
  /** Absent for what should not be there. */
  readonly expected?: string
  /** Absent for what is missing. */
  readonly actual?: string
}

/** What one run showed. */
export interface Symptom {
  readonly problem: string
  readonly story: readonly string[]
  /** Asked again after more clean runs, which may explain some of them. */
  differences(): Difference[]
  /** Whether it comes from a comparison that a harmless race could upset. */
  readonly compared?: boolean
  /** The part of the script after which it showed. */
  readonly part?: number
}

/** One way to run a scenario. */
export interface Case {
  /** The check, the scenario and the details, joined by slashes. */
  readonly name: string
  /** Another case covers it together with others, so it runs only if it is drawn or asked for. */
  readonly optional?: boolean
  /** The part of the script that it disturbs. */
  readonly part?: number
  /** Cases that each do a piece of this one, and may tell a shorter story. */
  readonly narrower?: readonly Case[]
  run(): Promise<Symptom | undefined>
}

/** Ends a run that cannot go on, such as one that never settles. Its symptom is the run's result. */
export class RunAborted extends Error {
  readonly symptom: Symptom

  constructor(symptom: Symptom) {
    super(symptom.problem)
    this.symptom = symptom
  }
}

/** An object's label, as a part of a case's name. */
export function asWord(label: string): string {
  return label.replace(' (generated name)', '').replace(/[ /]/g, '.').replace(/[<>]/g, '')
}

export function fieldDifferences(
  object: string,
  expected: ReadonlyMap<string, string>,
  actual: ReadonlyMap<string, string>,
): Difference[] {
  return [...new Set([...expected.keys(), ...actual.keys()])]
    .filter((path) => expected.get(path) !== actual.get(path))
    .map((path) => ({ object, path, expected: expected.get(path), actual: actual.get(path) }))
}
