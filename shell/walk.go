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
			branch := &node.Branches[i]
			for j := range branch.Patterns {
				Walk(&branch.Patterns[j], visit)
			}
			Walk(&branch.Cond, visit)
			Walk(&branch.Then, visit)
		}
		Walk(&node.Body, visit)
	case *Word:
		for i := range *node {
			Walk(&(*node)[i], visit)
		}
	case *Part:
		node.walk(visit)
	}
}

func (p *Part) walk(visit func(Node) bool) {
	switch {
	case p.Param != nil:
		Walk(&p.Param.Index, visit)
		for i := range p.Param.Args {
			Walk(&p.Param.Args[i], visit)
		}
	case p.Expr != nil:
		Walk(p.Expr, visit)
	case p.Body != nil:
		Walk(p.Body, visit)
	case p.Assign != nil:
		p.Assign.words(func(word *Word) bool {
			Walk(word, visit)
			return true
		})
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

// OwnWords yields the assigned values, arguments, operands and redirect targets of c, without the words inside them.
func (c *Command) OwnWords(yield func(*Word) bool) {
	more := true
	for i := range c.Assigns {
		more = more && c.Assigns[i].words(yield)
	}
	for i := range c.Words {
		more = more && yield(&c.Words[i])
	}
	more = more && (c.Test == nil || c.Test.words(yield))
	for i := range c.Redirects {
		more = more && yield(&c.Redirects[i].Target)
	}
}

func (a *Assign) words(yield func(*Word) bool) bool {
	more := (a.Index == nil || yield(&a.Index)) && yield(&a.Value)
	for i := range a.Elements {
		more = more && yield(&a.Elements[i].Index) && yield(&a.Elements[i].Value)
	}
	return more
}

func (t *Test) words(yield func(*Word) bool) bool {
	more := true
	for i := range t.Words {
		more = more && yield(&t.Words[i])
	}
	for i := range t.Tests {
		more = more && t.Tests[i].words(yield)
	}
	return more
}

// Clone returns a copy of a [Renderable] plan in which any node may be changed.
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
				node.Param.Args = slices.Clone(node.Param.Args)
			}
		}
		return true
	})
	return &clone
}
