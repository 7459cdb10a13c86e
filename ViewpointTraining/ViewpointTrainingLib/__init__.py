"""The parts of the Viewpoint Training module. They build on ViewpointEstimationLib."""
