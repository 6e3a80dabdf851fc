version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilerr, unconvert, unparam, wastedassign]
  settings:
    misspell:
      ignore-rules: [mosquitto] # a program
  exclusions:
    presets: [std-error-handling]
