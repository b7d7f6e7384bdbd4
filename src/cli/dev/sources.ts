/** Compiles a project incrementally, and reports when one of its files changes. */
import { type FSWatcher, watch } from 'chokidar'
import { type BuildOptions, type BuildContext, context } from 'esbuild'
import { dirname, relative, resolve } from 'node:path'
import { explainCompileFailure } from '../../project/compile.ts'
import { loadOptions } from '../../project/load.ts'
import { ENTRY } from '../../project/project.ts'
import { messageOf } from '../../resource/errors.ts'
import { warn } from '../output.ts'

/** An editor saves in several steps, and chokidar reports only the first change to a file in 50 ms. */
const DEBOUNCE = 60

/**
 * Paths from the project's folder: the sources, the samples, the code and JSON at the top, and node_modules without
 * its contents. Anything else could be our own output, redirected to a file.
 */
const WATCHED = /^(node_modules)?$|^(src|samples)($|[\\/])|^[^\\/]+\.([cm]?[jt]s|json)$/

interface Compiled {
  readonly code: string
  /** The URLs of the packages that it imports from where they are. */
  readonly linked: readonly string[]
}

export class SourceWatcher {
  readonly #project: string
  readonly #context: Promise<BuildContext<BuildOptions & { write: false; metafile: true }>>
  readonly #watcher: FSWatcher
  readonly #watching: Promise<unknown>
  /** Other folders from which the operator imports files. */
  readonly #imported = new Set<string>()
  #timer: NodeJS.Timeout | undefined

  constructor(project: string, outfile: string, onChange: () => void) {
    this.#project = project
    this.#context = context({ ...loadOptions(project, ENTRY, outfile), metafile: true })
    const ignored = (path: string): boolean =>
      !WATCHED.test(relative(project, path)) && !this.#imported.has(dirname(path)) && !this.#imported.has(path)
    this.#watcher = watch(project, { ignoreInitial: true, ignored })
    this.#watching = new Promise<void>((ready) => this.#watcher.once('ready', ready))
    this.#watcher.on('error', (error) => warn(`Some changes may go unnoticed: ${messageOf(error)}`))
    this.#watcher.on('all', () => {
      clearTimeout(this.#timer)
      this.#timer = setTimeout(onChange, DEBOUNCE)
    })
  }

  async compile(): Promise<Compiled> {
    await this.#watching
    const { outputFiles, metafile } = await (await this.#context).rebuild().catch(explainCompileFailure)
    const own = Object.keys(metafile.inputs).filter((path) => !path.includes('node_modules/'))
    for (const folder of own.map((path) => dirname(resolve(this.#project, path)))) {
      if (WATCHED.test(relative(this.#project, folder)) || this.#imported.has(folder)) continue
      this.#imported.add(folder)
      this.#watcher.add(folder)
    }
    const imports = Object.values(metafile.outputs).flatMap((output) => output.imports.map(({ path }) => path))
    return {
      code: outputFiles.map(({ text }) => text).join(''),
      linked: [...new Set(imports.filter((path) => path.startsWith('file:')))],
    }
  }

  async close(): Promise<void> {
    await this.#watcher.close()
    clearTimeout(this.#timer)
    await (await this.#context).dispose()
  }
}
