import { expect, test } from 'vitest'
import { newProject, put, read, setpoint, snapshot, tempFolder } from '../fixtures/command.ts'
import { operatorName } from './create-project.ts'

test.each([
  ['My Café_operator', 'my-cafe-operator'],
  ['redisOperator', 'redis-operator'],
  ['3scale', 'operator-3scale'],
  ['setpoint', 'operator-setpoint'],
  [`${'a'.repeat(35)}-b`, 'a'.repeat(35)],
])('the folder %j gives the name %s', (folder, name) => {
  expect(operatorName(folder)).toBe(name)
})

test('init writes nothing if one of its files exists', async () => {
  const folder = tempFolder({ 'README.md': 'Mine' })
  expect(await setpoint(folder, 'init', '.')).toMatchObject({ code: 1, stderr: expect.stringContaining('README.md') })
  expect(snapshot(folder)).toEqual({ 'README.md': 'Mine' })
})

test('add kind copes with names that the scaffold itself uses', async () => {
  const project = await newProject('clashes', '--kind', 'Service', '--group', 'acme.io')
  for (const kind of ['ConfigMap', 'Operator'])
    expect(await setpoint(project, 'add', 'kind', kind)).toMatchObject({ code: 0 })
  expect(read(project, 'install/crds.yml').match(/(?<=^ {2}name: ).*/gm)).toEqual([
    'configmaps.acme.io',
    'operators.acme.io',
    'services.acme.io',
  ])
})

test('add kind changes nothing when it cannot finish', async () => {
  const project = await newProject('unchanged')
  const refuses = async (message, ...args) => {
    const before = snapshot(project)
    expect(await setpoint(project, 'add', 'kind', ...args)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(message),
    })
    expect(snapshot(project)).toEqual(before)
  }
  await refuses(/already has Site/, 'Site')
  await refuses(
    /two of its controllers or watchers are named "site"|already has something named/,
    'SITE',
    '--group',
    'other.io',
  )
  put(project, { 'samples/backup.yaml': 'Mine' })
  await refuses(/samples\/backup.yaml/, 'Backup')
  put(project, {
    'src/operator.ts':
      "import { defineOperator } from 'setpoint'\nconst options = { name: 'x' }\nexport default defineOperator(options)",
  })
  await refuses(/Cannot find where src\/operator.ts lists its watchers/, 'Ticket', '--watcher')
})

test('add kind takes its files back when the operator no longer loads', async () => {
  const project = await newProject('rolled-back')
  put(project, { 'src/site.ts': read(project, 'src/site.ts').replace('  owns:', "  name: 'backup',\n  owns:") })
  const before = snapshot(project)
  expect((await setpoint(project, 'add', 'kind', 'Backup')).stderr).toContain('named "backup"')
  expect(snapshot(project)).toEqual(before)
})
