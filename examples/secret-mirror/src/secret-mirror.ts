import { defineKind, labelSelector, listMap } from 'setpoint'
import { z } from 'zod'

export const SecretMirror = defineKind({
  group: 'mirror.example.com',
  version: 'v1',
  kind: 'SecretMirror',
  scope: 'Cluster',
  description: 'Keeps a copy of a Secret, named after the mirror, in each selected namespace.',
  spec: z.object({
    source: z.object({ namespace: z.string().min(1), name: z.string().min(1) }).describe('The Secret to copy.'),
    namespaceSelector: labelSelector().describe('The namespaces that get a copy. An empty selector means all.'),
  }),
  status: z.object({
    registered: z.int().describe('How many copies the registry has accepted.'),
    copies: listMap(
      z.array(z.object({ namespace: z.string(), state: z.enum(['Pending', 'Registered']) })),
      'namespace',
    ).describe('Every copy that the registry may know of. Of a Pending one, it is not certain that it does.'),
  }),
  columns: [
    { name: 'Source', jsonPath: '.spec.source.name' },
    { name: 'Registered', jsonPath: '.status.registered' },
  ],
})
