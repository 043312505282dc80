version: "2"
run:
  allow-serial-runners: true
  timeout: 20m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocritic
    - gosec
    - misspell
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    gosec:
      excludes:
        - G104 # errcheck covers it
        - G304 # reading the file that the user names is the job
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling
    rules:
      - path: _test\.go # tests hold made-up credentials and run the labs' scripts
        linters: [gosec]
formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes:
        - github.com/rackwright/rackwright
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
