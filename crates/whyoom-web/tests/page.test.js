// One process, so that one browser serves them all.
import "./access.js";
import "./explain.js";
import "./fit.js";
import "./privacy.js";
import "./questions.js";
import "./replacing.js";
