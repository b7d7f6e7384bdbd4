import { expect, test } from 'vitest'
import { z } from 'zod'
import { ConfigMap, Namespace } from '../../kinds/core.ts'
import { ValidatingWebhookConfiguration } from '../../kinds/extension.ts'
import { defineKind } from '../../resource/define-kind.ts'
import { eventually } from '../../testing/eventually.ts'
import { install, unique } from '../fixtures/installation.ts'
import { defineValidator, deny } from '../index.ts'

test('behind a configuration with no selector or condition, as under OLM, handlers see only what they asked for', async () => {
  const id = unique('filter')
  const Note = defineKind({ group: `${id}.test`, version: 'v1', kind: 'Note', spec: z.object({ text: z.string() }) })
  const [chosen, other] = [`${id}-chosen`, `${id}-other`]
  // Other tests share the cluster, so the webhooks see only objects with this label.
  const labels = { test: id }
  const refuse = (kind, options) => defineValidator(kind, { labels, ...options, validate: () => deny('Judged.') })
  const { admin, home, start, validating } = await install([
    refuse(ConfigMap, { namespaceLabels: { tier: id }, reads: [Namespace] }),
    refuse(Namespace, { namespaceLabels: { tier: 'new' } }),
    refuse(Note, { namespaces: [chosen], operations: ['UPDATE'] }),
  ])
  await admin.create(Namespace, { metadata: { name: chosen, labels: { tier: id } } })
  await admin.create(Namespace, { metadata: { name: other } })
  await admin.patch(Namespace, { name: home }, { metadata: { labels: { tier: id } } })
  for (const namespace of [chosen, other])
    await admin.create(Note, { metadata: { name: 'n', namespace, labels }, spec: { text: 'a' } })
  await start({ filter: true })
  const { webhooks } = await admin.get(ValidatingWebhookConfiguration, validating)
  const unselective = webhooks.map(({ namespaceSelector, matchConditions, ...rest }) => rest)
  await admin.patch(ValidatingWebhookConfiguration, validating, { webhooks: unselective })

  const dryRun = { dryRun: true }
  const isJudged = (request) =>
    request.then(
      () => false,
      (error) => error.message.includes('Judged.') || Promise.reject(error),
    )
  const configMap = (namespace) =>
    isJudged(admin.create(ConfigMap, { metadata: { name: 'c', namespace, labels } }, dryRun))
  const namespace = (tier) =>
    isJudged(admin.create(Namespace, { metadata: { name: `${id}-new`, labels: { ...labels, tier } } }, dryRun))
  const note = (namespace, patch) => isJudged(admin.patch(Note, { name: 'n', namespace }, patch, dryRun))
  await eventually(() => configMap(chosen))
  expect([await configMap(other), await configMap(home)]).toEqual([false, false])
  expect([await namespace('new'), await namespace('old')]).toEqual([true, false])
  expect(await note(chosen, { spec: { text: 'b' } })).toBe(true)
  expect(await note(chosen, { metadata: { annotations: { a: 'b' } } })).toBe(true)
  expect(await note(chosen, { metadata: { finalizers: ['example.com/a'] } })).toBe(false)
  expect(await note(other, { spec: { text: 'b' } })).toBe(false)
})
