import { renameSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { ConfigMap, Deployment, Service, ValidatingWebhookConfiguration } from '../../kinds/index.ts'
import { attachCluster, testCluster } from '../../testing/cluster.ts'
import { eventually } from '../../testing/eventually.ts'
import {
  BIN,
  descendantsOf,
  edit,
  launch,
  newProject,
  put,
  read,
  setpoint,
  survivors,
  unique,
} from '../fixtures/command.ts'

const example = { name: 'example', namespace: 'default' }

describe('on a cluster of its own', () => {
  let project, dev, cluster
  const port = async () => (await cluster.client.get(Service, example)).spec.ports[0].port
  const save = (path, from, to) => {
    dev.forget()
    edit(project, path, from, to)
  }

  beforeAll(async () => {
    project = await newProject('sites')
    put(project, { 'production.yaml': 'This is never read.' })
    // It starts a process of its own, and neither obeys SIGTERM.
    const companion = `trap '' TERM; echo "Companion has $KUBECONFIG"; sleep 3600 & wait`
    dev = launch(process.execPath, [BIN, 'dev', '--', 'sh', '-c', companion], {
      cwd: project,
      env: { KUBECONFIG: join(project, 'production.yaml') },
    })
    cluster = await attachCluster((await dev.says(/^export KUBECONFIG=(.+)\n/m))[1])
  }, 300_000)
  afterAll(() => cluster?.client.close())

  test('shows the sample becoming ready, a line for each reconcile', async () => {
    await dev.says(/^Site default\/example is Ready\.$/m)
    expect(dev.seen.stdout).toMatch(
      /^\S+ {2}Site default\/example {2}\[.+\] {2}created Deployment example, created Service example.* {2}[\d.]+m?s$/m,
    )
    expect(dev.seen.stdout).toContain('Pods are simulated')
    expect(dev.seen.all).not.toContain('\x1b')
  })

  test('runs the command after -- against that cluster', async () => {
    expect((await dev.says(/^Companion has (.+)\n/m))[1]).toBe(/^export KUBECONFIG=(.+)/m.exec(dev.seen.stdout)[1])
  })

  test('reloads when an editor replaces a file, and keeps the objects and the edits made by hand', async () => {
    await cluster.kubectl(['patch', 'site', 'example', '--type=merge', '--patch={"spec":{"replicas":3}}'])
    const { uid } = (await cluster.client.get(Deployment, example)).metadata
    dev.forget()
    put(project, { 'src/site.ts~': read(project, 'src/site.ts').replace('port: 80,', 'port: 81,') })
    renameSync(join(project, 'src/site.ts~'), join(project, 'src/site.ts'))
    await dev.says(/Reloaded sites in [\d.]+m?s\.\n/)
    await dev.says(/updated Service example/)
    expect(await port()).toBe(81)
    await eventually(async () =>
      expect(await cluster.client.get(Deployment, example)).toMatchObject({ metadata: { uid }, spec: { replicas: 3 } }),
    )
  })

  test('keeps the inspector at the URL that it printed before the reload', async () => {
    const [, url] = /^Inspector of sites: (\S+)/m.exec(dev.seen.stdout)
    expect((await fetch(url)).status).toBe(200)
  })

  test('keeps the last working version running through a syntax error', async () => {
    save('src/site.ts', 'port: 81,', 'port: 82,,')
    await dev.says(/src\/site.ts:\d+[^]*keeps running/)
    await cluster.client.delete(Service, example)
    await eventually(async () => (await port()) === 81)
    save('src/site.ts', ',,', ',')
    await eventually(async () => (await port()) === 82)
  })

  test('shows the file and stack of a package that throws on import', async () => {
    put(project, {
      'node_modules/driver/index.js': 'function connect() {\n  throw new Error("no socket")\n}\nconnect()',
    })
    save('src/site.ts', /^/, "import 'driver'\n")
    await dev.says(/no socket\n +at connect \(node_modules\/driver\/index.js:2:\d+\)\n[^]*keeps running/)
    save('src/site.ts', "import 'driver'\n", '')
    await dev.says(/back to the version that is running/)
  })

  test("says a failure once, with the author's line the first time", async () => {
    save('src/site.ts', 'await prune()', "throw new Error('no luck')")
    const [said] = await dev.says(/^[^]*(failed: no luck[^]*){3}/)
    expect(said).not.toContain('ERROR')
    expect(said.match(/^ {4}at src\/site.ts:\d+$/gm)).toHaveLength(1)
    save('src/site.ts', "throw new Error('no luck')", 'await prune()')
    await dev.says(/status \(Ready\)/)
  })

  test("says what to do when a kind's scope changes", async () => {
    save('src/site.ts', "kind: 'Site',", "kind: 'Site', scope: 'Cluster',")
    await dev.says(/sites.sites.example.com is installed as .* Give the kind another plural[^]*keeps running/)
    save('src/site.ts', " scope: 'Cluster',", '')
    await dev.says(/back to the version that is running/)
  })

  test('outlives a crash of the operator, and a handler that never yields', async () => {
    save('src/site.ts', 'await prune()', "setTimeout(() => { throw new Error('boom') })")
    await dev.says(/Error: boom[^]*site.ts:\d+[^]*is not running/)
    save('src/site.ts', /setTimeout.*/, "console.log('spinning'); for (;;);")
    await dev.says(/spinning\n/)
    save('src/site.ts', /console.log.*/, 'await prune()')
    save('src/site.ts', 'port: 82,', 'port: 83,')
    await eventually(async () => (await port()) === 83)
  })

  test('runs with only the generated rights, and widens them when a declaration does', async () => {
    save('src/site.ts', '{ Deployment, Service }', '{ Deployment, Secret, Service }')
    save('src/site.ts', '  owns:', '  reads: [Secret],\n  owns:')
    save('src/site.ts', 'setStatus }) {', 'setStatus, store }) {\n await store(Secret).delete(metadata)')
    await dev.says(/failed: .*forbidden.*system:serviceaccount:sites-system:sites-controller-manager/)
    save('src/site.ts', 'reads: [Secret]', "writes: [{ kind: Secret, verbs: ['delete'] }]")
    await dev.says(/Applied its RBAC\./)
    // Either version may mend the status, since the old one retries until it is stopped.
    await cluster.kubectl(['wait', 'site', 'example', '--for=condition=Ready', '--timeout=60s'])
  })

  test('reports a bad sample, and applies it once the schema allows it', async () => {
    save('samples/site.yaml', 'spec:', 'spec:\n  colour: red')
    await dev.says(/warning: samples\/site.yaml:1: .*colour/)
    save('src/site.ts', '    replicas: z', '    colour: z.string().optional(),\n    replicas: z')
    await dev.says(/Applied its CRDs\.[^]*Applied Site default\/example/)
    expect(await cluster.kubectl(['get', 'site', 'example', '-o=jsonpath={.spec.colour}'])).toBe('red')
  })

  test('picks up a new kind with its webhook and sample, and drops the webhook with its declaration', async () => {
    const blank = JSON.stringify({
      apiVersion: 'sites.example.com/v1',
      kind: 'Ticket',
      metadata: { name: 'blank' },
      spec: { message: ' ' },
    })
    dev.forget()
    await setpoint(project, 'add', 'kind', 'Ticket', '--controller', '--validator')
    await dev.says(/Applied Ticket default\/example/)
    await expect(cluster.kubectl(['apply', '-f', '-'], blank)).rejects.toThrow('must not be blank')
    await eventually(() => cluster.client.get(ConfigMap, { ...example, name: 'example-ticket' }), { timeout: '90s' })

    save('src/ticket.ts', 'must not be blank', 'is empty')
    await eventually(() => expect(cluster.kubectl(['apply', '-f', '-'], blank)).rejects.toThrow('is empty'))
    save('src/operator.ts', '[ticketValidator]', '[]')
    await eventually(() => cluster.kubectl(['apply', '-f', '-'], blank))
  })

  test('takes a kind with stored objects through a new version, and migrates before it drops the old one', async () => {
    const show = (path) =>
      cluster.kubectl(['get', 'notes.v1.versions.example.com', 'a', `-o=jsonpath={${path}}`, '--show-managed-fields'])
    const applyNote = (version, spec) => {
      const note = { apiVersion: `versions.example.com/${version}`, kind: 'Note', metadata: { name: 'a' }, spec }
      return cluster.kubectl(['apply', '--server-side', '-f', '-'], JSON.stringify(note))
    }
    const release = (declarations) => {
      dev.forget()
      put(project, {
        'src/operator.ts': `import { defineConversion, defineKind, defineOperator } from 'setpoint'
          import { z } from 'zod'
          const kind = (version, spec) => defineKind({ group: 'versions.example.com', version, kind: 'Note', spec })
          const [Old, Note] = [kind('v1beta1', z.object({ body: z.string() })), kind('v1', z.object({ text: z.string() }))]
          const up = ({ spec }) => ({ spec: { text: spec.body } }), down = ({ spec }) => ({ spec: { body: spec.text } })
          export default defineOperator({ name: 'sites', ${declarations} })`,
      })
    }
    release('kinds: [Old]')
    await dev.says(/Applied its CRDs/)
    await applyNote('v1beta1', { body: 'hello' })
    release('kinds: [Note]')
    await dev.says(/Cannot drop v1beta1[^]*keeps running/)
    release('webhooks: [defineConversion(Old, Note, { up, down })]')
    await eventually(async () => (await show('.spec.text')) === 'hello', { timeout: '60s' })
    release('kinds: [Note]')
    await dev.says(/Applied its CRDs/)
    expect(await show('.spec.text} {.metadata.managedFields[*].apiVersion')).toBe('hello versions.example.com/v1')
    await applyNote('v1', { text: 'again' })
  })

  test('leaves no process behind, even when it is killed', async () => {
    const descendants = await descendantsOf(dev.child.pid)
    expect(await survivors(descendants)).toContain('etcd')
    await dev.stop('SIGKILL')
    await eventually(async () => expect(await survivors(descendants)).toEqual([]))
  })
})

test('on a named cluster, it refuses to fight a deployed copy, and takes its webhooks away when it stops', async () => {
  const { kubeconfig, kubectl, client } = await testCluster()
  const name = unique('named')
  const project = await newProject(name)
  await setpoint(project, 'add', 'kind', 'Ticket', '--validator')
  await kubectl(['apply', '-k', join(project, 'install')])
  const dev = launch(process.execPath, [BIN, 'dev', '--kubeconfig', kubeconfig, '--no-samples'], { cwd: project })
  await dev.says(/already runs in the cluster.*--replicas=0/)

  await client.delete(Deployment, { name: `${name}-controller-manager`, namespace: `${name}-system` })
  edit(project, 'src/ticket.ts', 'must not be blank', 'is empty')
  const key = { name: `${name}-validating-webhook-configuration` }
  await eventually(
    async () => (await client.get(ValidatingWebhookConfiguration, key)).webhooks[0].clientConfig.url ?? null,
  )
  expect(await dev.stop('SIGINT')).toMatchObject({ code: 0 })
  expect(await client.find(ValidatingWebhookConfiguration, key)).toBeUndefined()
})
