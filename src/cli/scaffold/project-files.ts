/** The files of a new project that do not belong to a kind. */
import { BASE_IMAGE, ENTRY, ownPackage } from '../../project/project.ts'
import { type Files, type KindNames, partName } from './kind-files.ts'
import { WORKFLOW } from './workflow.ts'

type Dependencies = Readonly<Record<'setpoint' | 'zod', string>>

function packageJson(name: string, dependencies: Dependencies): object {
  const { devDependencies } = ownPackage()
  return {
    name,
    version: '0.1.0',
    private: true,
    type: 'module',
    scripts: {
      dev: 'setpoint dev',
      generate: 'setpoint generate',
      build: 'setpoint build',
      typecheck: 'tsc',
      test: 'vitest run',
      verify: 'setpoint verify',
    },
    dependencies,
    devDependencies: Object.fromEntries(
      ['@types/node', 'typescript', 'vitest'].map((tool) => [tool, devDependencies[tool]]),
    ),
  }
}

const TSCONFIG = `{
  "compilerOptions": {
    "target": "es2023",
    "lib": ["es2023", "esnext.disposable"],
    "module": "nodenext",
    "types": ["node"],
    "strict": true,
    "noEmit": true,
    "allowImportingTsExtensions": true,
    "verbatimModuleSyntax": true,
    "skipLibCheck": true
  },
  "include": ["src", "test"]
}
`

const VITEST_CONFIG = `import { defineConfig } from 'vitest/config'

// The first test starts a real control plane, and the first run ever downloads it.
export default defineConfig({ test: { testTimeout: 300_000, hookTimeout: 300_000 } })
`

const DOCKERFILE = `# Run \`npm run build\` first. \`npx setpoint build --image <ref>\` makes an image without Docker.
FROM ${BASE_IMAGE}
WORKDIR /app
COPY dist/operator.mjs ./
USER 65532:65532
ENTRYPOINT ["node", "/app/operator.mjs"]
`

/** GitHub's machines have only the repository, so they cannot install Setpoint from a path outside it. */
function vendoringSteps(specifier: string): string {
  if (!/^file:(?!vendor\/)/.test(specifier)) return ''
  return `
This project takes Setpoint from a path on your machine, which GitHub cannot reach. Put a copy in the repository first:

\`\`\`sh
mkdir vendor
npm pack ./node_modules/setpoint --pack-destination vendor
npm install ./vendor/setpoint-${ownPackage().version}.tgz
\`\`\`
`
}

function readme(name: string, { kind, stem }: KindNames, specifier: string): string {
  return `# ${name}

A Kubernetes operator, built with Setpoint. For each \`${kind}\` it runs a Deployment and a Service.

\`\`\`sh
npm install
npm run dev
\`\`\`

That starts a local cluster, with no Docker, and applies \`samples/\`. Edit \`src/${stem}.ts\` and save: the operator reloads.

| Command                        | Does                                                    |
| ------------------------------ | ------------------------------------------------------- |
| \`npm test\`                     | runs \`test/\` on a real control plane                    |
| \`npm run typecheck\`            | checks the types, which the other commands do not       |
| \`npm run verify\`               | looks for bugs that show only after a crash or a delay  |
| \`npm run generate\`             | writes \`install/\` from the code; commit the result      |
| \`npm run build\`                | writes \`dist/operator.mjs\`, which plain \`node\` runs     |
| \`npx setpoint add kind Backup\` | adds a kind, with a controller, a sample and a test     |

## Ship it

\`\`\`sh
npx setpoint build --image registry.example.com/${name}:0.1.0 --push
npx setpoint generate --image registry.example.com/${name}:0.1.0
kubectl apply -k install
\`\`\`

## Release it

On GitHub, \`.github/workflows/operator.yml\` tests each change. Commit \`package-lock.json\`, which it installs from.
${vendoringSteps(specifier)}
Push a tag such as \`v0.1.0\`, and the workflow publishes the image for amd64 and arm64, and a release. Make sure that
the image is public, under Packages on GitHub. Your users then install with one command:

\`\`\`sh
kubectl apply --server-side -f https://github.com/OWNER/REPOSITORY/releases/latest/download/install.yml
\`\`\`
`
}

export function projectFiles(name: string, names: KindNames, dependencies: Dependencies): Files {
  const controller = partName(names, 'controller')
  return {
    'package.json': `${JSON.stringify(packageJson(name, dependencies), null, 2)}\n`,
    'tsconfig.json': TSCONFIG,
    'vitest.config.ts': VITEST_CONFIG,
    '.gitignore': 'node_modules/\ndist/\n',
    '.github/workflows/operator.yml': WORKFLOW,
    Dockerfile: DOCKERFILE,
    'README.md': readme(name, names, dependencies.setpoint),
    [ENTRY]: `import { defineOperator } from 'setpoint'
import { ${controller} } from './${names.stem}.ts'

export default defineOperator({
  name: '${name}',
  controllers: [${controller}],
})
`,
  }
}
