import { readFileSync } from 'node:fs'

/** In MiB. Not `resourceUsage().maxRSS`, which starts at the size of the process that spawned this one. */
export function peakRss(pid: number): number {
  return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024
}
