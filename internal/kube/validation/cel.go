package validation

import (
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/utils/lru"
)

// A compilation is an expression, and what the API server that compiles it knows of a device.
type compilation struct {
	expression string
	features   cel.Features
}

type compiled struct {
	mistake string
	cost    uint64
}

// compilations spares the claims of one template, and each admission of one manifest, another millisecond of compiling.
var compilations = lru.New(1024)

func (c compilation) result() compiled {
	if known, ok := compilations.Get(c); ok {
		return known.(compiled)
	}
	result := cel.GetCompiler(c.features).CompileCELExpression(c.expression, cel.Options{EnvType: new(environment.NewExpressions)})
	outcome := compiled{cost: result.MaxCost}
	if result.Error != nil {
		// The further lines repeat the expression, and point into it.
		outcome.mistake, _, _ = strings.Cut(result.Error.Detail, "\n")
	}
	compilations.Add(c, outcome)
	return outcome
}

func (c *checker) deviceSelectors(selectors []resourcev1.DeviceSelector, path *fieldPath) {
	if !c.atMost(len(selectors), resourcev1.DeviceSelectorsMaxSize, path) {
		return
	}
	for i, selector := range selectors {
		if at := path.Index(i).Child("cel"); c.require(selector.CEL != nil, at, "") {
			c.expression(compilation{selector.CEL.Expression, cel.Features{EnableConsumableCapacity: true}}, at.Child("expression"))
		}
	}
}

// selectorsWithoutSharing finds the selectors that are valid only where a device can be shared.
func (c *checker) selectorsWithoutSharing(selectors []resourcev1.DeviceSelector, path *fieldPath) {
	for i, selector := range selectors {
		// The library keeps one compiler, so another is asked for only where it could answer otherwise.
		if selector.CEL != nil && strings.Contains(selector.CEL.Expression, "allowMultipleAllocations") {
			c.expression(compilation{expression: selector.CEL.Expression}, path.Index(i).Child("cel", "expression"))
		}
	}
}

func (c *checker) expression(source compilation, path *fieldPath) {
	if !c.require(source.expression != "", path, "") || !c.noLongerThan(source.expression, resourcev1.CELSelectorExpressionMaxLength, path) {
		return
	}
	if result := source.result(); result.mistake != "" {
		c.invalid(path, field.OmitValueType{}, result.mistake)
	} else if result.cost > resourcev1.CELSelectorExpressionMaxCost {
		c.forbidden(path, "too complex, exceeds cost limit")
	}
}
