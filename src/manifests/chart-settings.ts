/** The settings of an operator's services as Helm values. A secret one is only ever a reference to a Secret. */
import type { OperatorDeclaration } from '../operator/declaration.ts'
import { servicesIn } from '../operator/services.ts'
import { describeSetting } from '../services/help.ts'
import { type Setting, settingsOf } from '../services/settings.ts'
import type { Template } from './template.ts'

interface Variable {
  readonly name: string
}

function settingsByService(operator: OperatorDeclaration): [string, Setting[]][] {
  return servicesIn(operator)
    .map((each): [string, Setting[]] => [each.name, settingsOf(operator.name, each)])
    .filter(([, settings]) => settings.length > 0)
}

/** YAML 1.1, which Helm reads, takes keys such as `on` and `no` for booleans. */
function yamlKey(key: string): string {
  return /^(y|n|yes|no|on|off|true|false|null|\d.*)$/i.test(key) ? `"${key}"` : key
}

/** The part of `values.yaml`. Defaults stay in the operator, so that a release does not pin those of an old version. */
export function settingsValues(operator: OperatorDeclaration): string {
  const lines = settingsByService(operator).flatMap(([name, settings]) => [
    `  ${yamlKey(name)}:`,
    ...settings.flatMap((setting) => {
      const { key, isSecret } = setting
      const help = [describeSetting(setting), isSecret && "Name a Secret in the release's namespace"]
      const comment = help
        .filter(Boolean)
        .join('. ')
        .replace(/[\p{Cc}\s]+/gu, ' ')
      const value = isSecret ? `{ secretName: "", key: "${key}" }` : 'null'
      return [...(comment ? [`    # ${comment}.`] : []), `    ${yamlKey(key)}: ${value}`]
    }),
  ])
  const heading = "\n# The operator's own settings. One that is null is not passed to it.\nsettings:"
  return lines.length > 0 ? `${[heading, ...lines].join('\n')}\n` : ''
}

/** `values.schema.json`, by which Helm refuses a misspelt setting or a secret in plain text. The operator checks the values. */
export function settingsSchema(operator: OperatorDeclaration): string {
  const closed = (properties: [string, object][]): object => ({
    type: 'object',
    additionalProperties: false,
    properties: Object.fromEntries(properties),
  })
  const reference = closed(['secretName', 'key'].map((field) => [field, { type: 'string' }]))
  const services = settingsByService(operator).map(([name, settings]): [string, object] => [
    name,
    closed(settings.map(({ key, isSecret }) => [key, isSecret ? reference : {}])),
  ])
  const schema = { $schema: 'http://json-schema.org/draft-07/schema#', properties: { settings: closed(services) } }
  return services.length > 0 ? `${JSON.stringify(schema, null, 2)}\n` : ''
}

/** A container's `args` and `env` with the settings. A value takes the place of what the author's `deployment()` has set. */
export function withSettings(
  operator: OperatorDeclaration,
  { args = [], env = [] }: { readonly args?: readonly string[]; readonly env?: readonly Variable[] },
  template: Template,
): { args: string[]; env: (Variable | string)[] } {
  const settings = settingsByService(operator).flatMap(([, some]) => some)
  const [secret, plain] = [settings.filter(({ isSecret }) => isSecret), settings.filter(({ isSecret }) => !isSecret)]
  // `dig` also copes with the values of a release from before the setting existed, as `--reuse-values` gives.
  const valueOf = ({ service, key }: Setting, field?: string): string =>
    `(dig "${service}" "${key}" ${field ? `"${field}" ""` : 'nil'} ($.Values.settings | default dict))`
  const isSet = (setting: Setting): string =>
    setting.isSecret ? valueOf(setting, 'secretName') : `(not (kindIs "invalid" ${valueOf(setting)}))`
  const unlessSet = <T>(item: T, setting?: Setting): (T | string)[] =>
    setting ? [template.items(`{{- if not ${isSet(setting)} }}`), item, template.items('{{- end }}')] : [item]
  const ifSet = (setting: Setting, item: string): string =>
    template.items(`{{- if ${isSet(setting)} }}`, `- {{ ${item} | toJson }}`, '{{- end }}')

  const flag = (setting: Setting): string => {
    const value = valueOf(setting)
    const text = `ternary (toString ${value}) (toJson ${value}) (kindIs "string" ${value})`
    // The kubelet would expand `$(NAME)` in an argument.
    return ifSet(setting, `print "--${setting.flag}=" (${text}) | replace "$" "$$"`)
  }
  const variable = (setting: Setting): string => {
    const reference = `dict "name" ${valueOf(setting, 'secretName')} "key" (${valueOf(setting, 'key')} | default "${setting.key}")`
    return ifSet(setting, `dict "name" "${setting.variable}" "valueFrom" (dict "secretKeyRef" (${reference}))`)
  }
  const setByFlag = (arg: string): Setting | undefined => plain.find((each) => arg.startsWith(`--${each.flag}=`))
  const setByVariable = ({ name }: Variable): Setting | undefined =>
    secret.find((each) => [each.variable, `${each.variable}_FILE`].includes(name))
  return {
    args: [...args.flatMap((arg) => unlessSet(arg, setByFlag(arg))), ...plain.map(flag)],
    env: [...env.flatMap((each) => unlessSet(each, setByVariable(each))), ...secret.map(variable)],
  }
}
