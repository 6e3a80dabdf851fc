package adapter

import "context"

// largeReply is how much of a reply an adapter reads before it asks for room.
const largeReply = 256 << 10

type roomKey struct{}

// WithRoom returns a context for [Call.Do], which then calls await before it reads a large reply.
// await may be called several times, and from several goroutines. Its error ends the call.
func WithRoom(ctx context.Context, await func() error) context.Context {
	return context.WithValue(ctx, roomKey{}, await)
}

func roomOf(ctx context.Context) (await func() error) {
	if await, ok := ctx.Value(roomKey{}).(func() error); ok {
		return await
	}
	return func() error { return nil }
}
