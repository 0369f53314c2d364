package zenithbus.flowable;

import java.util.Objects;
import org.flowable.common.engine.impl.identity.Authentication;
import org.flowable.common.engine.impl.interceptor.CommandContext;
import org.flowable.common.engine.impl.persistence.cache.EntityCache;
import org.flowable.engine.impl.persistence.entity.CommentEntityImpl;
import org.flowable.engine.impl.util.CommandContextUtil;
import org.flowable.engine.task.Comment;
import org.flowable.task.api.Task;

/** What a user said about a task. Flowable keeps comments in its history, which may be off. */
final class Comments {
  private Comments() {}

  /** Adds a card's comment as the authenticated user's. Null says that the decision has none. */
  static void add(CommandContext context, Task task, String text) {
    context.addAttribute(attributeOf(task), Objects.requireNonNullElse(text, ""));
    var engine = CommandContextUtil.getProcessEngineConfiguration(context);
    if (text != null && !text.isEmpty() && engine.getHistoryManager().isHistoryEnabled()) {
      engine.getTaskService().addComment(task.getId(), task.getProcessInstanceId(), text);
    }
  }

  /** The user's latest comment, or null. */
  static String latest(CommandContext context, Task task, String userId) {
    if (context.getAttribute(attributeOf(task)) instanceof String fromCard) return fromCard.isEmpty() ? null : fromCard;
    if (!CommandContextUtil.getHistoryManager(context).isHistoryEnabled()) return null;
    // A query does not find what this command has yet to flush.
    for (CommentEntityImpl comment : context.getSession(EntityCache.class).findInCache(CommentEntityImpl.class)) {
      if (comment.isInserted() && isBy(comment, task, userId)) return comment.getFullMessage();
    }
    // Newest first.
    for (Comment comment : CommandContextUtil.getCommentEntityManager(context).findCommentsByTaskId(task.getId())) {
      if (isBy(comment, task, userId)) return comment.getFullMessage();
    }
    return null;
  }

  /** A host that sets no authenticated user writes comments without an author. */
  private static boolean isBy(Comment comment, Task task, String userId) {
    if (!task.getId().equals(comment.getTaskId()) || !"comment".equals(comment.getType())) return false;
    if (comment.getUserId() == null) return Authentication.getAuthenticatedUserId() == null;
    return comment.getUserId().equals(userId);
  }

  private static String attributeOf(Task task) {
    return Comments.class.getName() + " " + task.getId();
  }
}
