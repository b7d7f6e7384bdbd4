import { expect, test } from 'vitest'
import { shellExport, shellProgram, shellWord } from './shell.ts'

test('lines for Windows are PowerShell, in which no path is expanded', () => {
  const path = String.raw`C:\Users\O'Neil $x\kubectl.exe`
  const quoted = String.raw`'C:\Users\O''Neil $x\kubectl.exe'`
  expect(shellExport('KUBECONFIG', path, 'win32')).toBe(`$env:KUBECONFIG = ${quoted}`)
  expect(shellProgram(path, 'win32')).toBe(`& ${quoted}`)
  expect([String.raw`my\sites`, 'a,b', 'O’Neil'].map((word) => shellWord(word, 'win32'))).toEqual([
    String.raw`my\sites`,
    "'a,b'",
    "'O’’Neil'",
  ])
})

test('lines for macOS and Linux are POSIX', () => {
  expect(shellExport('KUBECONFIG', '/a b/kubeconfig', 'darwin')).toBe("export KUBECONFIG='/a b/kubeconfig'")
  expect(shellProgram('/bin/kubectl', 'linux')).toBe('/bin/kubectl')
})
