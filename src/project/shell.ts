/** Command lines for a person to paste: into a POSIX shell, or on Windows into PowerShell. */

/** Quotes a word if it needs it. */
export function shellWord(word: string, platform: string = process.platform): string {
  if (platform === 'win32') return /^[\w:./\\-]+$/.test(word) ? word : powerShellString(word)
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`
}

/** PowerShell also takes curly quotes for the end of a string. */
function powerShellString(text: string): string {
  return `'${text.replace(/['\u2018-\u201b]/g, '$&$&')}'`
}

/** The start of a line, which runs the program at `path`. */
export function shellProgram(path: string, platform: string = process.platform): string {
  return platform === 'win32' ? `& ${powerShellString(path)}` : shellWord(path, platform)
}

/** A line that sets an environment variable. */
export function shellExport(name: string, value: string, platform: string = process.platform): string {
  return platform === 'win32'
    ? `$env:${name} = ${powerShellString(value)}`
    : `export ${name}=${shellWord(value, platform)}`
}
