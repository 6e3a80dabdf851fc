version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, misspell, nilerr, unconvert, unparam, wastedassign]
  settings:
    misspell:
      ignore-rules: [mosquitto, rela] # a program, and a name from the ELF format
  exclusions:
    presets: [std-error-handling]
