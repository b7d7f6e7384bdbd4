import { renameSync, rmSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { put, tempFolder } from '../fixtures/command.ts'
import { SourceWatcher } from './sources.ts'

test('notices a save by rename, a new folder, a replaced folder and a file imported from outside', async () => {
  const entry = (text) => `export * from '../../shared/a.ts'\nexport default '${text}'`
  const root = tempFolder({ 'project/src/operator.ts': entry('first'), 'shared/a.ts': 'export const a = 1' })
  let changes = 0
  const sources = new SourceWatcher(join(root, 'project'), join(root, 'out.mjs'), () => changes++)
  onTestFinished(() => sources.close())
  async function notices(change) {
    await sources.compile()
    const before = changes
    change()
    await expect.poll(() => changes).toBeGreaterThan(before)
  }

  put(root, { draft: entry('second'), 'next/operator.ts': entry('third') })
  await notices(() => renameSync(join(root, 'draft'), join(root, 'project/src/operator.ts')))
  await notices(() => put(root, { 'project/samples/a.yaml': '' }))
  await notices(() => put(root, { 'shared/a.ts': 'export const a = 2' }))
  await notices(() => {
    rmSync(join(root, 'project/src'), { recursive: true })
    renameSync(join(root, 'next'), join(root, 'project/src'))
  })
  await notices(() => put(root, { 'project/src/operator.ts': entry('fourth') }))
  await notices(() => put(root, { 'project/src/new.ts': '' }))
  expect((await sources.compile()).code).toContain('fourth')
})
