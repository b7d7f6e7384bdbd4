/** Compiles a project incrementally, and says when to do so again. */
import { type BuildOptions, type BuildContext, context } from 'esbuild'
import { type FSWatcher, readdirSync, statSync, watch } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { explainCompileFailure } from '../../project/compile.ts'
import { loadOptions } from '../../project/load.ts'
import { ENTRY } from '../../project/project.ts'

/** An editor saves in several steps. */
const SETTLE = 30

export interface Compiled {
  readonly code: string
  /** The URLs of the packages that it imports from where they are. */
  readonly linked: readonly string[]
}

function foldersIn(folder: string): string[] {
  try {
    const entries = readdirSync(folder, { withFileTypes: true })
    const inner = entries.filter((entry) => entry.isDirectory() && entry.name !== 'node_modules')
    return [folder, ...inner.flatMap(({ name }) => foldersIn(join(folder, name)))]
  } catch {
    return []
  }
}

export class Sources {
  readonly #project: string
  readonly #context: Promise<BuildContext<BuildOptions & { write: false; metafile: true }>>
  readonly #onChange: () => void
  /** Folders and not files, because many editors save by replacing the file. By inode, as a folder can be replaced too. */
  readonly #watchers = new Map<string, FSWatcher>()
  #imported: readonly string[] = []
  #timer: NodeJS.Timeout | undefined

  constructor(project: string, outfile: string, onChange: () => void) {
    this.#project = project
    this.#context = context({ ...loadOptions(project, ENTRY, outfile), metafile: true })
    this.#onChange = onChange
  }

  async compile(): Promise<Compiled> {
    this.#watch()
    const { outputFiles, metafile } = await (await this.#context).rebuild().catch(explainCompileFailure)
    const own = Object.keys(metafile.inputs).filter((path) => !path.includes('node_modules/'))
    this.#imported = own.map((path) => dirname(resolve(this.#project, path)))
    this.#watch()
    const imports = Object.values(metafile.outputs).flatMap((output) => output.imports.map(({ path }) => path))
    return {
      code: outputFiles.map(({ text }) => text).join(''),
      linked: [...new Set(imports.filter((path) => path.startsWith('file:')))],
    }
  }

  #watch(): void {
    const project = this.#project
    const wanted = new Set<string>()
    for (const folder of [project, join(project, 'samples'), ...foldersIn(join(project, 'src')), ...this.#imported]) {
      const found = statSync(folder, { throwIfNoEntry: false })
      if (!found) continue
      const id = `${found.ino} ${found.birthtimeMs} ${folder}`
      wanted.add(id)
      if (this.#watchers.has(id)) continue
      const watcher = watch(folder, (_, name) => {
        // Our own output may be redirected to a file here.
        if (folder === project && !/^(src|samples|node_modules)$|\.([cm]?[jt]s|json)$/.test(name ?? 'src')) return
        clearTimeout(this.#timer)
        this.#timer = setTimeout(this.#onChange, SETTLE)
      })
      this.#watchers.set(
        id,
        watcher.on('error', () => this.#watchers.delete(id)),
      )
    }
    for (const [id, watcher] of this.#watchers) if (!wanted.has(id) && this.#watchers.delete(id)) watcher.close()
  }

  async close(): Promise<void> {
    clearTimeout(this.#timer)
    for (const watcher of this.#watchers.values()) watcher.close()
    await (await this.#context).dispose()
  }
}
