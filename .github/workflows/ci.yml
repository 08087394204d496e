name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
          cache: npm
      - name: Install the tools, and allow the sandbox its user namespaces
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap tmux ripgrep exfat-fuse exfatprogs
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the tools
        if: runner.os == 'macOS'
        run: brew install tmux ripgrep
      - run: npm ci
      - run: npm run lint
      - run: npm run typecheck
      - run: npm test
      - name: Test other systems, as root so that a disk can be mounted
        if: ${{ !cancelled() }}
        run: sudo env "PATH=$PATH" CI=true npm run test:systems
