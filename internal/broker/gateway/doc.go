// Package gateway carries an agent's HTTP request to an upstream API with the real credential.
//
// [Compile] builds an [Endpoint]. A request then takes three steps: [Endpoint.Plan] puts it into
// the one form that is checked, recorded and sent; [Endpoint.Decide] applies the rules; and
// [Endpoint.Send] makes the call and returns a body that a filter can read. For mail and SSH, the
// last step is [Endpoint.Prepare], which leads into package adapter.
//
// The package does not authenticate agents, count rate limits, ask for approval or scan anything:
// the gate does. Rules see the method, the path, and the operation of git or GraphQL that [Endpoint.Inspect]
// finds. They do not stop what else an API lets a query or a body ask for.
package gateway
