import { expect, test } from 'vitest'
import { tempFolder } from '../cli/fixtures/command.ts'
import { readSamples } from './samples.ts'

const site = { apiVersion: 'example.com/v1', kind: 'Site', metadata: { name: 'a' }, spec: { image: 'x' } }
const objectsOf = async (files) => (await readSamples(tempFolder(files))).map(({ object }) => object)

test('a project needs no samples', async () => {
  expect(await objectsOf({})).toEqual([])
})

test('an object saved from a cluster equals the one that was written', async () => {
  const metadata = { name: 'a', uid: '1', resourceVersion: '2', managedFields: [], ownerReferences: [{ uid: '3' }] }
  const list = { apiVersion: 'v1', kind: 'List', items: [{ ...site, metadata, status: { url: 'x' } }] }
  expect(await objectsOf({ 'samples/saved.json': Buffer.from(`\uFEFF${JSON.stringify(list)}`, 'utf16le') })).toEqual([
    site,
  ])
})

test('namespaces come first, and files that hold no samples are left out', async () => {
  const objects = await objectsOf({
    'samples/a.yaml': JSON.stringify(site),
    'samples/z.yml': 'apiVersion: v1\nkind: Namespace\nmetadata: { name: team }',
    'samples/.#a.yaml': '{',
    'samples/kustomization.yaml': 'resources: [a.yaml]',
    'samples/README.md': '{',
  })
  expect(objects.map(({ kind }) => kind)).toEqual(['Namespace', 'Site'])
})

test('a sample with no name is refused with its file and line', async () => {
  await expect(objectsOf({ 'samples/a.yaml': '# A site\napiVersion: v1\nkind: Site' })).rejects.toThrow(
    /a.yaml:2: this Site needs metadata.name/,
  )
})
