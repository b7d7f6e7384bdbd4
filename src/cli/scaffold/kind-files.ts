/** The source, sample and test of a new kind. */
import { z } from 'zod'
import { defineKind } from '../../resource/define-kind.ts'
import type { Kind } from '../../resource/kind.ts'
import { pluralOf } from '../../resource/names.ts'

/** What a kind's file can declare beside the kind. */
export type KindPart = 'controller' | 'watcher' | 'validator' | 'mutator'

export interface KindNames extends Pick<Kind, 'group' | 'version' | 'kind' | 'plural'> {
  /** The name of its files, in kebab-case. */
  readonly stem: string
  /** The start of its variables' names, in camelCase. */
  readonly variable: string
}

/** Refuses what `defineKind` would, so every name here is safe to put in code as it is. */
export function kindNames(wanted: Pick<Kind, 'group' | 'version' | 'kind'> & { plural?: string }): KindNames {
  const { group, version, kind, plural } = defineKind({ ...wanted, spec: z.object({}) })
  const words = kind.split(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])/)
  const stem = words.join('-').toLowerCase()
  const variable = words.map((word, index) => (index === 0 ? word.toLowerCase() : word)).join('')
  return { group, version, kind, plural, variable, stem: stem === 'operator' ? 'operator-kind' : stem }
}

export function partName({ variable }: KindNames, part: KindPart): string {
  return variable + part.charAt(0).toUpperCase() + part.slice(1)
}

/** Files by their paths inside a project. */
export type Files = Record<string, string>

interface Piece {
  readonly imports: readonly string[]
  readonly code: string
  readonly test: string
}

/** A built-in kind's name in code: under another one, if the new kind has taken it. */
function builtIn(name: string, { kind }: KindNames): { local: string; imported: string } {
  return name === kind
    ? { local: `BuiltIn${name}`, imported: `${name} as BuiltIn${name}` }
    : { local: name, imported: name }
}

function definition({ group, version, kind, plural }: KindNames, schemas: string): string {
  return `export const ${kind} = defineKind({
  group: '${group}',
  version: '${version}',
  kind: '${kind}',${plural === pluralOf(kind) ? '' : `\n  plural: '${plural}',`}
${schemas}
})
`
}

function sample({ group, version, kind }: KindNames, spec: string): string {
  return `apiVersion: ${group}/${version}\nkind: ${/^(y|n|yes|no|on|off|true|false|null)$/i.test(kind) ? `'${kind}'` : kind}\nmetadata:\n  name: example\nspec:\n  ${spec}\n`
}

function testFile(names: KindNames, builtIns: readonly string[], tests: readonly string[]): string {
  const kinds = builtIns.length > 0 ? `import { ${builtIns.join(', ')} } from 'setpoint/kinds'\n` : ''
  return `${kinds}import { testOperator } from 'setpoint/testing'
import { expect, test } from 'vitest'
import operator from '../src/operator.ts'
import { ${names.kind} } from '../src/${names.stem}.ts'

${tests.join('\n')}`
}

function testCase(title: string, body: string): string {
  return `test('${title}', async () => {
  await using t = await testOperator(operator)

${body}
})
`
}

/** The first kind of a project, which runs a web server. */
export function siteFiles(names: KindNames): Files {
  const { kind, stem } = names
  const [deployment, service] = [builtIn('Deployment', names), builtIn('Service', names)]
  const schemas = `  spec: z.object({
    image: z.string().min(1).describe('A web server that listens on port 8080.'),
    replicas: z.int().min(0).max(100).default(1).describe('How many pods to run.'),
  }),
  status: z.object({ url: z.string() }),
  columns: [{ name: 'URL', jsonPath: '.status.url' }],`
  const source = `import { childName, defineController, defineKind, isReady } from 'setpoint'
import { ${deployment.imported}, ${service.imported} } from 'setpoint/kinds'
import { z } from 'zod'

${definition(names, schemas)}
export const ${partName(names, 'controller')} = defineController(${kind}, {
  owns: [${deployment.local}, ${service.local}],
  async reconcile({ metadata, spec }, { apply, prune, setStatus }) {
    const name = childName(metadata.name)
    const labels = { '${names.group}/${kind.toLowerCase()}': name }
    const deployment = await apply(${deployment.local}, name, {
      spec: {
        replicas: spec.replicas,
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [{ name: 'web', image: spec.image }] } },
      },
    })
    await apply(${service.local}, name, { spec: { selector: labels, ports: [{ port: 80, targetPort: 8080 }] } })
    await prune()
    await setStatus({ url: \`http://\${name}.\${metadata.namespace}\` }, { ready: isReady(deployment) })
  },
})
`
  const test = testCase(
    'runs the pods that it asks for, and becomes ready',
    `  await t.apply(${kind}, 'blog', { spec: { image: 'nginx', replicas: 2 } })
  const { status } = await t.ready(${kind}, 'blog')

  expect(status?.url).toBe(\`http://blog.\${t.namespace}\`)
  expect((await t.get(${deployment.local}, 'blog')).spec?.replicas).toBe(2)`,
  )
  return {
    [`src/${stem}.ts`]: source,
    [`samples/${stem}.yaml`]: sample(names, 'image: nginxinc/nginx-unprivileged:stable-alpine'),
    [`test/${stem}.cluster.test.ts`]: testFile(names, [deployment.imported], [test]),
  }
}

function pieces(names: KindNames): Record<KindPart, Piece> {
  const { kind } = names
  const configMap = builtIn('ConfigMap', names).local
  const suffix = kind.toLowerCase().slice(0, 30)
  const write = (message: string): string => `t.apply(${kind}, 'first', { spec: { message: '${message}' } })`
  const declared = (part: KindPart, define: string, body: string): string =>
    `export const ${partName(names, part)} = ${define}(${kind}, {\n${body}\n})\n`
  return {
    controller: {
      imports: ['childName', 'defineController'],
      code: declared(
        'controller',
        'defineController',
        `  owns: [${configMap}],
  async reconcile({ metadata, spec }, { apply, prune }) {
    await apply(${configMap}, childName(metadata.name, '${suffix}'), { data: { message: spec.message } })
    await prune()
  },`,
      ),
      test: testCase(
        'keeps its message in a ConfigMap',
        `  await ${write('Hello')}
  await t.settled()

  expect((await t.get(${configMap}, 'first-${suffix}')).data).toEqual({ message: 'Hello' })`,
      ),
    },
    watcher: {
      imports: ['defineWatcher'],
      code: declared(
        'watcher',
        'defineWatcher',
        `  name: '${suffix}-watcher',
  add: ({ spec }, { setStatus }) => setStatus({ seen: spec.message }),
  update: (_old, { spec }, { setStatus }) => setStatus({ seen: spec.message }),
  delete: (_object, { log }) => log.info('Deleted'),`,
      ),
      test: testCase(
        'records the latest message that it has seen',
        `  await ${write('Hello')}
  await t.settled()
  await ${write('Goodbye')}
  await t.settled()

  expect((await t.get(${kind}, 'first')).status?.seen).toBe('Goodbye')`,
      ),
    },
    validator: {
      imports: ['defineValidator', 'deny'],
      code: declared(
        'validator',
        'defineValidator',
        `  validate: ({ spec }) => (spec.message.trim() === '' ? deny('spec.message must not be blank.') : undefined),`,
      ),
      test: testCase('refuses a blank message', `  await expect(${write(' ')}).rejects.toThrow('must not be blank')`),
    },
    mutator: {
      imports: ['defineMutator'],
      code: declared(
        'mutator',
        'defineMutator',
        `  mutate(object) {
    object.metadata.labels = { tier: 'standard', ...object.metadata.labels }
    return object
  },`,
      ),
      test: testCase(
        'gets a default tier',
        `  const { metadata } = await ${write('Hello')}

  expect(metadata.labels).toEqual({ tier: 'standard' })`,
      ),
    },
  }
}

/** A further kind, with the given parts. */
export function kindFiles(names: KindNames, parts: readonly KindPart[]): Files {
  const all = pieces(names)
  const chosen = parts.map((part) => all[part])
  const imports = ['defineKind', ...chosen.flatMap((piece) => piece.imports)].sort()
  const builtIns = parts.includes('controller') ? [builtIn('ConfigMap', names).imported] : []
  const schemas =
    "  spec: z.object({ message: z.string().describe('Replace this with fields of your own.') })," +
    (parts.includes('watcher') ? '\n  status: z.object({ seen: z.string() }),' : '')
  const header = [
    `import { ${imports.join(', ')} } from 'setpoint'`,
    ...builtIns.map((name) => `import { ${name} } from 'setpoint/kinds'`),
    "import { z } from 'zod'\n",
  ]
  const tests = chosen.map(({ test }) => test)
  return {
    [`src/${names.stem}.ts`]: [...header, definition(names, schemas), ...chosen.map(({ code }) => code)].join('\n'),
    [`samples/${names.stem}.yaml`]: sample(names, 'message: Hello'),
    [`test/${names.stem}.cluster.test.ts`]: testFile(names, builtIns, tests),
  }
}
