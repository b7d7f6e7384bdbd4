/** The schema of `status`: the author's fields, all optional, and the standard ones. */
import type { core, ZodType } from 'zod'
import { fromZod } from './from-zod.ts'
import { compact, type OpenApiSchema, Unsupported } from './open-api.ts'

const generation: OpenApiSchema = { type: 'integer', format: 'int64' }

const standard: Record<string, OpenApiSchema> = {
  observedGeneration: { description: 'The generation that this status describes.', ...generation },
  conditions: {
    description: 'The state of the object, as Ready, Reconciling, Stalled and any further conditions.',
    type: 'array',
    items: {
      type: 'object',
      required: ['type', 'status', 'reason', 'message', 'lastTransitionTime'],
      properties: {
        type: { description: 'The aspect that the condition describes.', type: 'string', maxLength: 316 },
        status: { description: 'Whether the condition holds.', type: 'string', enum: ['True', 'False', 'Unknown'] },
        reason: { description: 'The cause, for programs, in CamelCase.', type: 'string', maxLength: 1024 },
        message: { description: 'The cause, for people.', type: 'string', maxLength: 32768 },
        lastTransitionTime: { description: 'When the status last changed.', type: 'string', format: 'date-time' },
        observedGeneration: { description: 'The generation that the condition describes.', ...generation },
      },
    },
    'x-kubernetes-list-type': 'map',
    'x-kubernetes-list-map-keys': ['type'],
  },
  operatorStates: {
    description: "Each operator's last evaluation of the object, by the operator's name.",
    type: 'object',
    additionalProperties: {
      type: 'object',
      required: ['lastEvaluation', 'state'],
      properties: {
        lastEvaluation: { description: 'The resourceVersion that was evaluated.', type: 'string' },
        state: { description: 'The outcome.', type: 'string', enum: ['success', 'in_progress', 'failed'] },
        descriptiveState: { description: 'The outcome, for people.', type: 'string' },
        details: {
          description: 'Anything else that the operator records.',
          type: 'object',
          'x-kubernetes-preserve-unknown-fields': true,
        },
      },
    },
  },
}

export function statusSchema(source: ZodType | undefined, reconciled: boolean): OpenApiSchema {
  const own = source ? fromZod(source, 'status') : { type: 'object' }
  if (own.type !== 'object' || own.additionalProperties || isUnion(source)) {
    throw new Unsupported('status', 'must be a z.object(), since the standard fields join it. Put this in a field.')
  }
  const taken = Object.keys(own.properties ?? {}).find((name) => Object.hasOwn(standard, name))
  if (taken) throw new Unsupported(`status.${taken}`, 'is a standard field that every kind gets. Remove or rename it.')
  return compact({
    description: 'The state that the operator last observed.',
    ...own,
    required: undefined,
    // kstatus takes an object with no observedGeneration for finished, even if no operator has seen it yet.
    default: reconciled ? { observedGeneration: -1 } : undefined,
    properties: { ...own.properties, ...standard },
  })
}

function isUnion(source: core.$ZodType | undefined): boolean {
  const def = (source as core.$ZodTypes | undefined)?._zod.def
  if (def?.type === 'intersection') return isUnion(def.left) || isUnion(def.right)
  return def && 'innerType' in def ? isUnion(def.innerType) : def?.type === 'union'
}
