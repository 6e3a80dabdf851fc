package admin

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"wardgate/internal/api"
	"wardgate/internal/broker/config"
	"wardgate/internal/broker/store"
)

// keyHolderName stands in records for whoever has the admin key, or can read the state directory.
const keyHolderName = "admin"

// operator is who makes a request. The zero value is nobody.
type operator struct {
	Name string     `json:"name"`
	Role store.Role `json:"role"`
}

func keyHolder() operator { return operator{keyHolderName, store.RoleAdmin} }

func (o operator) known() bool { return o.Name != "" }

func (o operator) may(role store.Role) bool { return o.Role == role || o.Role == store.RoleAdmin }

func (o operator) refusal(what string) error {
	return api.Refused.Errorf("refused: %s is an %s, and only an admin may %s", o.Name, o.Role, what)
}

// approver names o as the one who answered a request.
func (o operator) approver() string {
	if o == keyHolder() {
		return config.HandlerHuman
	}
	return config.HandlerHuman + ":" + o.Name
}

func checkOperatorName(name string) error {
	if strings.EqualFold(name, keyHolderName) {
		return fmt.Errorf("the name %s stands for the admin key; choose another", keyHolderName)
	}
	return config.CheckName(name)
}

type operatorKey struct{}

func withOperator(r *http.Request, who operator) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), operatorKey{}, who))
}

// operatorOf gives the operator whom the guard admitted.
func operatorOf(r *http.Request) operator {
	who, _ := r.Context().Value(operatorKey{}).(operator)
	return who
}
