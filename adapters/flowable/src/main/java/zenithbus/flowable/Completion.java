package zenithbus.flowable;

import org.flowable.common.engine.api.variable.VariableContainer;

/**
 * A task or a process that has just completed.
 *
 * @param definitionKey the key of the approval's process definition
 * @param nodeKey the id of the user task, or of the end event that the process reached last (null if it has none)
 * @param variables those that are in scope, with any that were passed to {@code complete}
 */
public record Completion(String definitionKey, String nodeKey, VariableContainer variables) {}
