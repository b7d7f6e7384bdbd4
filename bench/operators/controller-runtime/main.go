// The benchmark's operator on controller-runtime. ../../rivals.ts describes how it is started.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

var (
	count   = must(strconv.Atoi(os.Getenv("BENCH_COUNT")))
	checked = map[string]struct{}{}
	lock    sync.Mutex
)

func check(name string) (ctrl.Result, error) {
	lock.Lock()
	defer lock.Unlock()
	if checked != nil {
		checked[name] = struct{}{}
		if len(checked) == count {
			checked = nil
			fmt.Fprintln(os.Stderr, "All are checked.")
		}
	}
	return ctrl.Result{}, nil
}

type reconciler[T client.Object] func(context.Context, T) (ctrl.Result, error)

func (r reconciler[T]) Reconcile(ctx context.Context, object T) (ctrl.Result, error) {
	return r(ctx, object)
}

func main() {
	ctrl.SetLogger(zap.New())
	addKinds(scheme.Scheme)
	config := ctrl.GetConfigOrDie()
	config.QPS = -1
	ours := cache.ByObject{Label: must(labels.Parse(siteLabel))}
	manager := must(ctrl.NewManager(config, ctrl.Options{
		Metrics:                metrics.Options{BindAddress: "127.0.0.1:0"},
		HealthProbeBindAddress: "127.0.0.1:0",
		Cache: cache.Options{
			DefaultNamespaces: map[string]cache.Config{os.Getenv("BENCH_NAMESPACE"): {}},
			DefaultTransform:  cache.TransformStripManagedFields(),
			ByObject:          map[client.Object]cache.ByObject{&appsv1.Deployment{}: ours, &corev1.ConfigMap{}: ours, &corev1.Service{}: ours},
		},
	}))
	c := manager.GetClient()
	build := ctrl.NewControllerManagedBy(manager).WithOptions(controller.Options{MaxConcurrentReconciles: 16})
	edits := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	if os.Getenv("BENCH_KIND") == "Gadget" {
		must(build.For(&Gadget{}, edits).Build(reconcile.AsReconciler(c,
			reconciler[*Gadget](func(_ context.Context, gadget *Gadget) (ctrl.Result, error) { return check(gadget.Name) }))))
	} else {
		build = build.For(&Website{}, edits).Owns(&appsv1.Deployment{}).Owns(&corev1.ConfigMap{}).Owns(&corev1.Service{})
		must(build.Build(reconcile.AsReconciler(c, reconciler[*Website](func(ctx context.Context, site *Website) (ctrl.Result, error) {
			if err := reconcileWebsite(ctx, c, site); err != nil {
				return ctrl.Result{}, err
			}
			return check(site.Name)
		}))))
	}
	if err := manager.Start(ctrl.SetupSignalHandler()); err != nil {
		log.Fatal(err)
	}
}
