/**
 * Argo CD's health checks. Argo CD does not read conditions by itself: without a check, it takes a custom resource for
 * finished as soon as it is stored.
 *
 * A check is Lua 5.1 that gets the object as `obj`. It runs without the `string` and `math` libraries.
 */
import { conditionsOf } from '../controller/runtime/manager.ts'
import { toYaml } from '../documents/write.ts'
import type { OperatorDeclaration } from '../operator/declaration.ts'
import { resourceName } from '../resource/kind.ts'
import { isBuiltIn } from '../resource/readiness.ts'

const USAGE = `# Teaches Argo CD the health of this operator's kinds:
#   kubectl patch configmap argocd-cm --namespace argocd --patch-file argocd-health.yml
`

/** @param failing - The conditions in which the kind's other controllers show a failure. They are plain words. */
function healthCheck(failing: readonly string[]): string {
  return `local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local function holds(name)
  return conditions[name] ~= nil and conditions[name].status == "True"
end

local function isCurrent(observed)
  return observed == nil or observed == obj.metadata.generation
end

local function health(code, name)
  local condition = conditions[name]
  if condition.message == nil or condition.message == "" then
    return { status = code, message = condition.reason }
  end
  return { status = code, message = condition.message }
end

if obj.metadata.deletionTimestamp ~= nil then
  return { status = "Progressing", message = "It is being deleted." }
end
-- This comes first, since the operator does not act on the spec of a paused object.
for _, name in ipairs({ "Paused", "Suspended" }) do
  if holds(name) and isCurrent(conditions[name].observedGeneration) then
    return health("Suspended", name)
  end
end
local ready = conditions.Ready
if ready == nil or not isCurrent(status.observedGeneration) or not isCurrent(ready.observedGeneration) then
  return { status = "Progressing", message = "The operator has not reconciled this spec yet." }
end
if holds("Stalled") then
  return health("Degraded", "Stalled")
end
for _, name in ipairs({ ${['Reconciling', ...failing].map((name) => `"${name}"`).join(', ')} }) do
  if holds(name) then
    return health("Progressing", name)
  end
end
return health(holds("Ready") and "Healthy" or "Progressing", "Ready")
`
}

/**
 * The entries of `argocd-cm` for each kind whose `Ready` the operator keeps. Any other kind would be Progressing for
 * ever, and a check for a built-in kind would replace Argo CD's own in the whole cluster.
 */
export function argoHealthChecks({ controllers, watchers }: OperatorDeclaration): Record<string, string> {
  const loops = [...controllers, ...watchers]
  const entries = loops
    .filter((loop) => conditionsOf(loop, loops) === 'standard' && !isBuiltIn(loop.kind))
    .map(({ kind }): [string, string] => {
      const failing = loops
        .filter((loop) => resourceName(loop.kind) === resourceName(kind))
        .flatMap((loop) => conditionsOf(loop, loops) ?? [])
        .filter((kept) => kept !== 'standard')
      return [`resource.customizations.health.${kind.group}_${kind.kind}`, healthCheck(failing)]
    })
  return Object.fromEntries(entries)
}

/** It names no kind, so that `kubectl apply` refuses it. Applied as a ConfigMap, it would erase Argo CD's other settings. */
export async function argoHealthPatch(operator: OperatorDeclaration): Promise<string> {
  return USAGE + (await toYaml([{ data: argoHealthChecks(operator) }]))
}
