/** The `setpoint` command and its flags. Each action imports its code when it runs, so that `--help` is instant. */
import { Command, InvalidArgumentError, Option } from 'commander'
import { BASE_IMAGE, ownPackage } from '../project/project.ts'
import { failsWith, runProgram } from './program.ts'

const program = new Command('setpoint')
  .description('Write, run and ship Kubernetes operators in TypeScript.')
  .version(ownPackage().version)
  .enablePositionalOptions()
  .exitOverride()
withExamples(program, 'setpoint init my-operator', 'setpoint dev --help')

const init = program
  .command('init')
  .summary('make a new operator project')
  .description('Make a small working operator, named after its folder. It never overwrites a file.')
  .argument('<dir>', 'the folder, which is created if need be')
  .option('--kind <Kind>', 'the name of its first kind', 'Site')
  .option('--group <domain>', 'the API group, a domain that you control (default: <name>.example.com)')
  .action(async (dir, flags) => (await import('./scaffold/create-project.ts')).createProject(dir, flags))
withExamples(init, 'setpoint init sites', 'setpoint init cache-operator --kind Cache --group acme.io')

const add = program.command('add').description('add a kind to the operator')
const addKind = add
  .command('kind')
  .summary('add a kind, wired in, with a sample and a test')
  .description(
    'Add a kind with a controller, or with what the flags name. It is wired into src/operator.ts, ' +
      'gets a sample and a test, and install/ is generated again.',
  )
  .argument('<Kind>', 'its name, in CamelCase')
  .addOption(projectOption())
  .option('--controller', 'with a controller (default, if no other is named)')
  .option('--watcher', 'with a watcher: add, update and delete callbacks')
  .option('--validator', 'with a validating webhook')
  .option('--mutator', 'with a mutating webhook')
  .option('--group <domain>', "the API group (default: that of the operator's other kinds)")
  .option('--version <version>', 'the API version', 'v1')
  .option('--plural <name>', 'its plural (default: the English one, in lower case)')
  .action(async (kind, flags) => (await import('./scaffold/add-kind.ts')).addKind(kind, flags))
for (const each of [add, addKind])
  withExamples(each, 'setpoint add kind Backup', 'setpoint add kind Ticket --watcher --validator')

const importCrds = program
  .command('import')
  .description("turn other projects' CRDs into typed kinds to own, watch or reconcile")
  .argument('<crd...>', 'YAML or JSON files, folders, or - for stdin; from a cluster, names of CRDs or API groups')
  .requiredOption('-o, --out <dir>', 'the folder for the modules, one for each CRD')
  .option('--from-cluster', "read the CRDs from the kubeconfig's cluster")
  .option('--kubeconfig <file>', 'the kubeconfig; implies --from-cluster')
  .option('--context <name>', "the kubeconfig's context; implies --from-cluster")
  .action(async (sources, flags) => (await import('./import.ts')).importCrds(sources, flags))
withExamples(
  importCrds,
  'setpoint import cert-manager.crds.yaml --out src/kinds',
  'setpoint import --from-cluster certificates.cert-manager.io gateway.networking.k8s.io --out src/kinds',
  'helm template keda ./keda --include-crds | setpoint import - --out src/kinds',
)

const dev = program
  .command('dev')
  .summary('run the operator on a local cluster, and reload it on save')
  .description(
    'Start a local cluster, run the operator as its own ServiceAccount, apply samples/, and print a line for each ' +
      'reconcile. Saving a file reloads the operator and keeps the cluster. KUBECONFIG is never used by itself.',
  )
  .argument('[command...]', 'after --: also run this, with KUBECONFIG set to the local cluster, until dev stops')
  .option('-C, --project <dir>', "an operator's folder; repeat it to run several (default: the current one)", repeated)
  .option('--kubeconfig <file>', 'use this cluster in place of a local one')
  .option('--context <name>', 'use this context of your kubeconfig in place of a local cluster')
  .addOption(kubernetesVersionOption().conflicts(['kubeconfig', 'context']))
  .option('--webhook-url <url>', 'where that cluster reaches the webhooks on this machine')
  .option('--webhook-bind-address <address>', 'where they listen (default: :9443 with --webhook-url)')
  .option('--no-samples', 'do not apply samples/')
  .addOption(servicesOption())
  .addOption(
    new Option('--log-level <level>', "the operator's own log")
      .choices(['debug', 'info', 'warn', 'error', 'silent'])
      .default('info'),
  )
  .action(async (command, flags) => (await import('./dev/develop.ts')).develop(command, flags))
withExamples(dev, 'setpoint dev', 'setpoint dev --context kind-kind --no-samples', 'setpoint dev -- npm run web')

const verify = program
  .command('verify')
  .summary("look for the operator's bugs by crashing and misleading it")
  .description(
    'Run the operator many times on a local cluster, from samples/ and the optional src/verify.ts, and compare ' +
      'disturbed runs with clean ones. Exits with 1 on a finding, and with 2 if it cannot run.',
  )
  .addOption(projectOption())
  .option(
    '--only <case>',
    'a check (crash, stale, quiet, repair, path, exit, copy, restore, orphan, convert) or a case; repeatable',
    repeated,
  )
  .option('--seed <n>', 'decides the edits, the delays and the sample (default: random)', atLeast(0))
  .option('--sample <n>', 'how many single faults to try, beside the combined runs (default: 6)', atLeast(0))
  .option('--exhaustive', 'try every fault alone, and every edit of every child')
  .option('--concurrency <n>', 'runs at once (default: three for each core)', atLeast(1))
  .option('--timeout <seconds>', 'how long a step may stay unsettled with nothing changing (default: 120)', atLeast(1))
  .addOption(kubernetesVersionOption())
  .option('--json', 'print the report as JSON')
  .action(async (flags) => (await import('./verify.ts')).verifyProject(flags))
withExamples(failsWith(verify, 2), 'setpoint verify', 'setpoint verify --only crash --exhaustive')

const generate = program
  .command('generate')
  .summary('write the CRDs, RBAC and Deployment to install/')
  .description(
    'Write install/crds.yml, operator.yml and kustomization.yaml from the declarations. ' +
      'The choices below are saved in package.json, so later runs need no flags.',
  )
  .addOption(projectOption())
  .option('--check', 'write nothing, and exit 1 if a file is out of date')
  .option('--image <ref>', "the operator's image (default: <name>:dev)")
  .option('--namespace <name>', 'the namespace that it runs in (default: <name>-system)')
  .option('--watch-namespace <name>', 'watch only this namespace, with Roles and no ClusterRole; repeatable', repeated)
  .addOption(
    new Option('--namespace-selector <labels>', 'work only in namespaces with these labels, such as team=a').conflicts(
      'watchNamespace',
    ),
  )
  .addOption(
    new Option('--all-namespaces', 'watch every namespace again').conflicts(['watchNamespace', 'namespaceSelector']),
  )
  .option('--helm', 'also write a Helm chart to install/chart')
  .option('--no-helm', 'remove the chart again')
  .option('--olm', 'also write an OLM bundle to install/bundle')
  .option('--no-olm', 'remove the bundle again')
  .action(async (flags) => (await import('./install-files.ts')).generate(flags))
withExamples(
  generate,
  'setpoint generate --image registry.example.com/sites:1.0 --helm',
  'setpoint generate --namespace team-a --watch-namespace team-a',
  'setpoint generate --check',
)

const compat = program
  .command('compat')
  .summary('find CRD changes that would break stored objects or clients')
  .description('Find CRD changes that would break stored objects or clients. Exits 1 on any, and 2 on bad input.')
  .argument(
    '<old>',
    'a file or folder of CRDs; or, alone, a git revision whose install/crds.yml the project is compared with',
  )
  .argument('[new]', 'a file or folder of CRDs, or - for stdin')
  .addOption(projectOption())
  .option('--all', 'print a line for every change, and group none')
  .action(async (old, next, flags) => (await import('./compat.ts')).compat(old, next, flags))
withExamples(
  failsWith(compat, 2),
  'setpoint compat origin/main',
  'setpoint compat old-crds.yml install/crds.yml',
  'kubectl get crd sites.example.com -o yaml | setpoint compat - install/crds.yml',
)

const plan = program
  .command('plan')
  .summary('show what this version would change in a cluster')
  .description(
    'Run the handlers once against a live cluster, with your own credentials and every write a server-side dry run, ' +
      'and print a diff for each object. Exits with 0 for no changes, 1 for changes and 2 for an error.',
  )
  .argument('[kind/name]', 'plan for this object alone')
  .addOption(projectOption())
  .option('--kubeconfig <file>', 'the kubeconfig (default: as for kubectl)')
  .option('--context <name>', "the kubeconfig's context (default: the current one)")
  .option('-n, --namespace <name>', 'look only here; repeatable (default: everywhere)', repeated)
  .option(
    '-f, --filename <path>',
    'try a manifest that is not applied yet: a file, a folder or -; repeatable',
    repeated,
  )
  .addOption(servicesOption())
  .addOption(new Option('-o, --output <format>', 'how to print it').choices(['diff', 'json']).default('diff'))
  .action(async (object, flags) => (await import('./plan.ts')).plan(object, flags))
withExamples(
  failsWith(plan, 2),
  'setpoint plan --context production',
  'setpoint plan site/blog -n team-a',
  'setpoint plan -f samples/site.yaml -o json',
)

const build = program
  .command('build')
  .summary('bundle the operator into one file, or an image')
  .description(
    'Write dist/operator.mjs, which plain node runs with no node_modules. ' +
      'With --image, also make a non-root image with crane, and print its reference with the digest.',
  )
  .addOption(projectOption())
  .option('--image <ref>', 'also write this image to dist/image.tar')
  .option('--push', 'push the image to its registry, and write dist/install.yml, which installs it')
  .option('--base <ref>', `the image with Node to build on (default: ${BASE_IMAGE})`)
  .option(
    '--platform <os/arch,...>',
    "the image's platforms (default: linux/amd64,linux/arm64 with --push, or else this machine's)",
  )
  .action(async (flags) => (await import('./build.ts')).build(flags))
withExamples(build, 'setpoint build', 'setpoint build --image registry.example.com/sites:1.0 --push')

const run = program
  .command('run')
  .summary('run the operator from source against a cluster')
  .description(
    'Run the operator from source, as its bundle would run, with your own credentials. ' +
      'It installs nothing: apply install/crds.yml first. `setpoint run -- --help` lists the flags.',
  )
  .argument('[flags...]', "the operator's flags, such as --kubeconfig, --context and --namespace")
  .addOption(projectOption())
  .allowUnknownOption()
  .action(async (args, flags) => (await import('./run.ts')).run(args, flags))
withExamples(run, 'setpoint run --context staging --namespace team-a')

const cluster = program
  .command('cluster')
  .description('run a throw-away Kubernetes control plane on loopback, with simulated pods')
  .argument('[command...]', 'run this against the cluster, then stop (default: run until Ctrl-C)')
  .option('--port <port>', "the API server's port (default: a free one)", parsePort)
  .addOption(kubernetesVersionOption())
  .passThroughOptions()
  .action(async (command, flags) => (await import('./cluster.ts')).runCluster(command, flags))
withExamples(
  cluster,
  'setpoint cluster',
  'setpoint cluster -- kubectl get nodes',
  'setpoint cluster --kubernetes-version 1.30 -- npm test',
)

await runProgram(program, process.argv.slice(2))

/** Ends a command's `--help` with example command lines. */
function withExamples(command: Command, ...lines: readonly string[]): Command {
  const title = lines.length > 1 ? 'Examples' : 'Example'
  return command.addHelpText('after', `\n${title}:\n${lines.map((line) => `  ${line}`).join('\n')}`)
}

/** `--project <dir>`, whose value is for `findProject`. */
function projectOption(): Option {
  return new Option('-C, --project <dir>', "the operator's folder (default: the current one, or the nearest above it)")
}

function kubernetesVersionOption(): Option {
  return new Option('--kubernetes-version <version>', "the local cluster's version, such as 1.30, or latest")
}

function servicesOption(): Option {
  return new Option('--services <file>', "a module that exports settings or replacements for the operator's services")
}

/** Collects the values of a flag that may be repeated. */
function repeated(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value]
}

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Give a number up to 65535.')
  return Number(text)
}

function atLeast(least: number): (text: string) => number {
  return (text) => {
    if (!/^\d{1,15}$/.test(text) || Number(text) < least)
      throw new InvalidArgumentError(`Give a whole number of at least ${least}.`)
    return Number(text)
  }
}
