/**
 * The programs that the tests and benchmarks run. Each comes from PATH, or else from conda-forge into the
 * user's cache. Needs `npm run compile` first. As a command, it prints the PATH to use.
 */
import { randomUUID } from 'node:crypto'
import { existsSync, symlinkSync } from 'node:fs'
import { delimiter, dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { findBinaries } from '../dist/cluster/binaries.js'
import { condaCreate, findConda } from '../dist/cluster/conda.js'
import { cacheFolder, fillOnce, findProgram, pathFolders } from '../dist/cluster/tool-cache.js'
import { ConfigError } from '../dist/resource/errors.js'

const PACKAGES = {
  kubectl: 'kubernetes-client',
  helm: 'kubernetes-helm',
  crane: 'crane',
  etcdctl: 'etcd',
  prometheus: 'prometheus',
  initdb: 'postgresql',
  // Argo CD runs health checks as Lua 5.1.
  lua: 'lua=5.1',
  actionlint: 'actionlint',
  shellcheck: 'shellcheck',
}

/** The `bin` folder of a conda-forge package, installed on first use. */
export async function installed(spec, env = process.env) {
  // PostgreSQL refuses to run as root, and the user that the tests run it as cannot read root's home.
  const isShared = spec === 'postgresql' && process.getuid?.() === 0 && !env.SETPOINT_CACHE_DIR
  const folder = join(
    isShared ? '/var/cache/setpoint' : cacheFolder(env),
    'tools',
    `${spec.replace('=', '-')}-${process.platform}-${process.arch}`,
  )
  if (!existsSync(folder)) {
    const conda = findConda(env)
    if (!conda) throw new ConfigError(`Cannot install ${spec}: put it on PATH, or install micromamba, mamba or conda.`)
    console.error(`Installing ${spec} from conda-forge into ${folder}`)
    await fillOnce(folder, async (draft) => {
      if (spec !== 'postgresql') return condaCreate(conda, draft, [spec], { env })
      // Its programs hold the path that they were installed at, so only a link to that can be renamed.
      const fixed = `${folder}.${randomUUID().slice(0, 8)}`
      await condaCreate(conda, fixed, [spec], { env })
      symlinkSync(fixed, draft)
    })
  }
  return join(folder, 'bin')
}

/**
 * A PATH that has the control plane, and every program in `PACKAGES`.
 *
 * @param {object} [options]
 * @param {string[]} [options.tools] - Only these, beside the control plane.
 * @param {number} [options.node] - A major version of Node to put first.
 */
export async function toolsPath({ tools = Object.keys(PACKAGES), node, env = process.env } = {}) {
  const binaries = Object.values(await findBinaries({ env })).filter(Boolean)
  const folders = [...pathFolders(env), ...binaries.map((path) => dirname(path))]
  for (const name of tools) if (!findProgram(name, folders)) folders.push(await installed(PACKAGES[name] ?? name, env))
  if (node) {
    const running = parseInt(process.versions.node) === Number(node)
    folders.unshift(running ? dirname(process.execPath) : await installed(`nodejs=${node}`, env))
  }
  return [...new Set(folders)].join(delimiter)
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { parseArgs } = await import('node:util')
  try {
    console.log(await toolsPath(parseArgs({ options: { node: { type: 'string' } } }).values))
  } catch (error) {
    console.error(`error: ${error.message}`)
    process.exitCode = 1
  }
}
