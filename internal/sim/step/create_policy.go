package step

import (
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func createPriorityClassVerb(c *command) func([]string) (action, error) {
	value := c.flags.Int32("value", 0, "")
	globalDefault := c.flags.Bool("global-default", false, "")
	description := c.flags.String("description", "", "")
	policy := c.flags.String("preemption-policy", string(v1.PreemptLowerPriority), "")
	return named(c, func(class *schedulingv1.PriorityClass) error {
		class.Value, class.GlobalDefault, class.Description = *value, *globalDefault, *description
		class.PreemptionPolicy = new(v1.PreemptionPolicy(*policy))
		return nil
	})
}

func createQuotaVerb(c *command) func([]string) (action, error) {
	hard, scopes := c.flags.String("hard", "", ""), c.flags.StringSlice("scopes", nil, "")
	return named(c, func(quota *v1.ResourceQuota) (err error) {
		for _, scope := range *scopes {
			quota.Spec.Scopes = append(quota.Spec.Scopes, v1.ResourceQuotaScope(scope))
		}
		quota.Spec.Hard, err = parseResources(*hard)
		return err
	})
}

func createBudgetVerb(c *command) func([]string) (action, error) {
	selector := c.flags.String("selector", "", "")
	minAvailable, maxUnavailable := c.flags.String("min-available", "", ""), c.flags.String("max-unavailable", "", "")
	return named(c, func(budget *policyv1.PodDisruptionBudget) (err error) {
		switch {
		case *selector == "":
			return errors.New("a selector must be specified")
		case *minAvailable != "" && *maxUnavailable != "":
			return errors.New("min-available and max-unavailable cannot be both specified")
		case *minAvailable != "":
			budget.Spec.MinAvailable = new(intstr.Parse(*minAvailable))
		case *maxUnavailable != "":
			budget.Spec.MaxUnavailable = new(intstr.Parse(*maxUnavailable))
		default:
			return errors.New("one of min-available or max-unavailable must be specified")
		}
		if budget.Spec.Selector, err = metav1.ParseToLabelSelector(*selector); err != nil {
			return fmt.Errorf("invalid selector %q: %w", *selector, err)
		}
		return nil
	})
}
