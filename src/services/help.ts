/** The flags of services' settings, and their part of `--help`. */
import type { Flag, NamedService } from './service.ts'
import { type Setting, settingsOf } from './settings.ts'

/** Its description, choices and default, with no full stop at the end. */
export function describeSetting({ json, isRequired, isSecret }: Setting): string {
  const shown = typeof json.default === 'string' && json.default !== '' ? json.default : JSON.stringify(json.default)
  const help = [
    json.description?.replace(/\s+/g, ' ').replace(/\.$/, ''),
    json.enum && `One of ${json.enum.join(', ')}`,
    isRequired ? 'Required' : json.default !== undefined && !isSecret && `Default ${shown}`,
  ]
  return help.filter(Boolean).join('. ')
}

function flagOf(setting: Setting): Flag {
  const { json } = setting
  const word = { string: json.format === 'uri' ? 'url' : 'text', integer: 'number', array: 'list', object: 'json' }
  const type = typeof json.type === 'string' ? json.type : 'value'
  const value = type === 'boolean' ? undefined : (new Map(Object.entries(word)).get(type) ?? type)
  return { value, help: describeSetting(setting) }
}

/** Those of secret settings are included, so that giving one is refused with the remedy. */
export function settingFlags(operator: string, services: readonly NamedService[]): [string, Flag][] {
  return services.flatMap((each) => settingsOf(operator, each)).map((setting) => [setting.flag, flagOf(setting)])
}

export function settingsHelp(operator: string, services: readonly NamedService[]): string {
  const sections = services.map((each) => {
    const lines = settingsOf(operator, each).map((setting) => {
      const { flag, variable, isSecret } = setting
      const { value, help } = flagOf(setting)
      const name = isSecret ? variable : `--${flag}${value ? ` <${value}>` : ''}`
      const other = isSecret ? `Secret: set this variable, or ${variable}_FILE to a file` : `Variable ${variable}`
      return `  ${`${name}  `.padEnd(42)}${help ? `${help}. ` : ''}${other}`
    })
    return lines.length > 0 ? `\nSettings of ${each.name}:\n${lines.join('\n')}\n` : ''
  })
  return sections.join('')
}
