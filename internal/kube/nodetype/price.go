package nodetype

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// PriceAnnotation holds what a node costs for an hour, in any one currency.
const PriceAnnotation = "berth.dev/hourly-price"

// A Price is an hourly price in millionths, so that sums are exact and compare the same on every machine.
type Price int64

const (
	priceUnit = 1_000_000
	// maxPrice keeps the sum for the largest cluster far from overflowing.
	maxPrice = 10_000_000
)

// ParsePrice reads a decimal number such as 0.192.
func ParsePrice(text string) (Price, error) {
	amount, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(amount*priceUnit >= 1 && amount <= maxPrice) {
		return 0, fmt.Errorf("%q is not a price: write a number from 0.000001 to %d with no currency, such as \"0.192\"", text, maxPrice)
	}
	return PriceFrom(amount), nil
}

// PriceFrom is the inverse of Float.
func PriceFrom(units float64) Price { return Price(math.Round(units * priceUnit)) }

// Float returns the price in whole units.
func (p Price) Float() float64 { return float64(p) / priceUnit }

// String has at least two decimals, and no more than the price needs.
func (p Price) String() string {
	return fmt.Sprintf("%d.%02d", p/priceUnit, p%priceUnit/10_000) + strings.TrimRight(fmt.Sprintf("%04d", p%10_000), "0")
}

// MarshalJSON writes a number in whole units.
func (p Price) MarshalJSON() ([]byte, error) {
	return strconv.AppendFloat(nil, p.Float(), 'f', -1, 64), nil
}

// PriceOf returns what a node costs: what its own annotation says, or else the price of its type. It is nil if neither is known.
func (c Catalog) PriceOf(node *v1.Node) *Price {
	if t, ok := c.TypeOf(node); ok && t.Price != nil && node.Annotations[PriceAnnotation] == "" {
		return t.Price
	}
	if price, err := ParsePrice(node.Annotations[PriceAnnotation]); err == nil {
		return &price
	}
	return nil
}
