package gateway

import "wardgate/internal/api"

func badRequest(format string, args ...any) *api.Error { return api.Usage.Errorf(format, args...) }

func badGateway(format string, args ...any) *api.Error { return api.Upstream.Errorf(format, args...) }
