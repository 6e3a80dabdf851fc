version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilerr, unconvert, unparam, wastedassign]
  exclusions:
    presets: [std-error-handling]
