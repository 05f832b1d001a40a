from crfcnv.cli import main

raise SystemExit(main())
