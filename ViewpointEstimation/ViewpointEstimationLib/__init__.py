"""The Viewpoint Estimation module: `logic` joins MRML nodes to xraypose, and `panel` joins Qt to `logic`."""
