package shell

import (
	"iter"
	"slices"
)

// Node is a *[List], a *[Command], a *[Word] or a *[Part].
type Node interface{ node() }

func (*List) node()    {}
func (*Command) node() {}
func (*Word) node()    {}
func (*Part) node()    {}

// Walk calls visit for node and then, unless visit returns false, for everything inside it. A command's words come
// before its lists. A new field that holds words or commands must be added here.
func Walk(node Node, visit func(Node) bool) {
	if !visit(node) {
		return
	}
	switch node := node.(type) {
	case *List:
		for _, pipeline := range *node {
			for _, c := range pipeline.Commands {
				Walk(c, visit)
			}
		}
	case *Command:
		for word := range node.OwnWords {
			Walk(word, visit)
		}
		for i := range node.Branches {
			Walk(&node.Branches[i].Cond, visit)
			Walk(&node.Branches[i].Then, visit)
		}
		Walk(&node.Body, visit)
	case *Word:
		for i := range *node {
			Walk(&(*node)[i], visit)
		}
	case *Part:
		if node.Param != nil {
			Walk(&node.Param.Arg, visit)
		}
	}
}

// All yields each node of type T that [Walk] reaches from node.
func All[T Node](node Node) iter.Seq[T] {
	return func(yield func(T) bool) {
		more := true
		Walk(node, func(node Node) bool {
			if found, ok := node.(T); ok && more {
				more = yield(found)
			}
			return more
		})
	}
}

// Commands yields every command in source order, a compound one before those inside it.
func (p *Plan) Commands() iter.Seq[*Command] { return All[*Command](&p.Body) }

// OwnWords yields the assigned values, arguments and redirect targets of c, without the words inside them.
func (c *Command) OwnWords(yield func(*Word) bool) {
	more := true
	for i := range c.Assigns {
		more = more && yield(&c.Assigns[i].Value)
	}
	for i := range c.Words {
		more = more && yield(&c.Words[i])
	}
	for i := range c.Redirects {
		more = more && yield(&c.Redirects[i].Target)
	}
}

// Clone returns a copy of the plan in which any node may be changed.
func (p *Plan) Clone() *Plan {
	clone := *p
	// Each node replaces what it holds with a copy, into which Walk then descends.
	Walk(&clone.Body, func(node Node) bool {
		switch node := node.(type) {
		case *List:
			*node = slices.Clone(*node)
			for i, pipeline := range *node {
				(*node)[i].Commands = nil
				for _, c := range pipeline.Commands {
					(*node)[i].Commands = append((*node)[i].Commands, new(*c))
				}
			}
		case *Command:
			node.Assigns = slices.Clone(node.Assigns)
			node.Words = slices.Clone(node.Words)
			node.Redirects = slices.Clone(node.Redirects)
			node.Branches = slices.Clone(node.Branches)
		case *Word:
			*node = slices.Clone(*node)
		case *Part:
			if node.Param != nil {
				node.Param = new(*node.Param)
			}
		}
		return true
	})
	return &clone
}
